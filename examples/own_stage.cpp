// A stage and a controller of one's own, which configs can then name.

#include "toy_model.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>

#include <cstdio>

/// Never the same token twice running.
class NoEcho final : public tauloop::Stage {
  std::string_view name() const override { return "no_echo"; }
  bool reads_history() const override { return true; }
  void apply(tauloop::Candidates& candidates) const override {
    if (!candidates.history().empty()) candidates.set_logit(candidates.history().back(), -INFINITY);
  }
};

/// Holds the mean surprise at tau by moving a min-p cut. mu is the cut's depth, in bits.
class MovingMinP final : public tauloop::Controller {
 public:
  explicit MovingMinP(double tau) : tau_(tau) {}

  std::string_view name() const override { return "moving_min_p"; }
  std::vector<double> settings() const override { return {tau_}; }
  tauloop::ControlState start() const override { return {.tau = tau_, .mu = tau_}; }
  void apply(tauloop::Candidates& candidates, const tauloop::ControlState& state) const override {
    candidates.cut(tauloop::Cut::gap(state.mu));
  }
  void update(tauloop::ControlState& state, double surprise_bits) const override {
    state.mu -= 0.5 * (surprise_bits - state.tau);
  }

 private:
  double tau_;
};

int main() {
  tauloop::Registry registry;
  registry.add_stage({"no_echo", "bans the last token", {}, [](const tauloop::Values& /*values*/) {
                        return std::make_shared<NoEcho>();
                      }});
  registry.add_controller({"moving_min_p",
                           "keeps tokens within mu bits of the top one",
                           {tauloop::Option::number("tau", 3.0, 0)},
                           [](const tauloop::Values& values) {
                             return std::make_shared<MovingMinP>(values.number("tau"));
                           }});
  const auto config = tauloop::Config::parse(
      "{seed: 1, no_echo: {}, controller: {type: moving_min_p, tau: 4}}", {}, registry);

  tauloop::Sampler sampler(config.pipeline(), vocab_size, config.seed());
  tauloop::Token token = 0;
  double bits = 0;
  int echoes = 0;
  for (int made = 0; made < 1000; ++made) {
    const tauloop::Step step = sampler.sample(next_logits(token));
    echoes += step.token == token ? 1 : 0;
    token = step.token;
    bits += step.surprise_bits;
  }
  std::printf("%.1f bits a token, %d echoes\n", bits / 1000, echoes);
}
