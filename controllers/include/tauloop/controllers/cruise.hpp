#pragma once

#include <tauloop/controllers/reach.hpp>
#include <tauloop/core/controller.hpp>
#include <tauloop/core/targets.hpp>

namespace tauloop {

struct CruiseOptions {
  double tau = 3;
  double eta = 0.07;  ///< How far mu is moved for each bit that the text is ahead of or behind tau.
  Distribution feedback = Distribution::model;
  double min_p = 0.002;  ///< The cut, at a temperature of 1.
  double min_temperature = 0.01;
  double max_temperature = 3;
};

/// Cruise's law, as plain data for host and device. docs/controllers.md explains it, and says how
/// its constants were found.
///
/// mu is about how many bits a token sampling adds to greedy decoding. It is the sum of a baseline,
/// which slowly learns what this model and text need, and a correction in proportion to the text's
/// summed miss. Since the baseline does the lasting work, the correction can be gentle, and the
/// temperature stays nearly steady. That is what keeps the quality of a fixed temperature.
struct CruiseLaw {
  double eta;
  double cut_bits;
  double mu_min;
  double mu_max;

  /// Up to a temperature of 1, what sampling adds grows about as the square, and reaches this.
  static constexpr double mu_at_1 = 3.5;
  /// Above 1, the cut makes heat less and less effective, so each doubling of the temperature adds
  /// only this much. With this value the two curves meet without a kink.
  static constexpr double mu_per_doubling = 2 * mu_at_1 * numerics::ln_2;

  TAULOOP_PORTABLE static double mu_at(double temperature) {
    return temperature <= 1 ? mu_at_1 * temperature * temperature
                            : mu_at_1 + mu_per_doubling * numerics::log2(temperature);
  }

  /// The reverse of `mu_at`, within the bounds.
  TAULOOP_PORTABLE double temperature(double mu) const {
    mu = bounded(mu);
    return numerics::exp2(mu <= mu_at_1 ? numerics::log2(mu / mu_at_1) / 2
                                        : (mu - mu_at_1) / mu_per_doubling);
  }

  /// It is made before the temperature. A low temperature tightens it, just as it would a min-p
  /// that came after. A high one does not loosen it, so a step that the model is sure of stays
  /// sure.
  TAULOOP_PORTABLE Cut cut(double temperature) const {
    return Cut::gap(cut_bits * numerics::min(temperature, 1.0));
  }

  /// A first guess, from the surprise of greedy text under small models.
  TAULOOP_PORTABLE double first_mu(double tau) const { return bounded(tau - 1.3); }

  /// The stages already give this tau, so it starts at a temperature of 1, and with nothing to
  /// learn in a hurry.
  TAULOOP_PORTABLE ControlState take_over_at(double tau) const {
    return {.tau = tau, .mu = bounded(mu_at_1), .own = {0, tokens_to_measure}};
  }

  TAULOOP_PORTABLE void move_tau(ControlState& state, double tau) const {
    state.mu += first_mu(tau) - first_mu(state.tau);
    state.tau = tau;
  }

  TAULOOP_PORTABLE void update(ControlState& state, double surprise_bits) const {
    constexpr double most_owed = 64;  // So that a long quotation is not made up for with noise.
    double& summed_miss = state.own[0];
    double& steps = state.own[1];
    // These bounds matter only for a state that was made by hand.
    summed_miss = numerics::clamp(summed_miss, -most_owed, most_owed);
    steps = numerics::max(steps, 0.0);
    const double miss = surprise_bits - state.tau;
    internal::watch_reach(state, miss, miss < 0 ? state.mu >= mu_max : state.mu <= mu_min);

    // The baseline is a running mean of mu: at first over all the steps, later over the last 128 or
    // so.
    double baseline = bounded(state.mu + correction(summed_miss, steps));
    baseline =
        bounded(baseline + (bounded(state.mu) - baseline) / numerics::min(steps + 32, 128.0));
    summed_miss = numerics::clamp(summed_miss + miss, -most_owed, most_owed);
    state.mu = baseline - correction(summed_miss, ++steps);
  }

 private:
  TAULOOP_PORTABLE double bounded(double mu) const { return numerics::clamp(mu, mu_min, mu_max); }

  /// The gain starts high, while the baseline is still a guess, and falls toward eta. It also grows
  /// with a summed miss that is too large to be the luck of the draw.
  TAULOOP_PORTABLE double correction(double summed_miss, double steps) const {
    const double size = summed_miss / 24;
    return eta * (1 + 80 / (steps + 24)) * (1 + size * size) * summed_miss;
  }
};

/// Holds the mean surprise at tau by moving a temperature, behind a cut that is relative to the top
/// token.
class Cruise final : public Controller {
 public:
  explicit Cruise(const CruiseOptions& options = {});

  std::string_view name() const override { return "cruise"; }
  Distribution feedback() const override { return options_.feedback; }
  ControlState start() const override;
  ControlState take_over_at(double tau) const override;
  void move_tau(ControlState& state, double tau) const override;
  void apply(Candidates& candidates, const ControlState& state) const override;
  void lower(internal::Lowering& lowering) const override;
  void update(ControlState& state, double surprise_bits) const override;
  std::vector<double> settings() const override;

 private:
  CruiseOptions options_;
  CruiseLaw law_;
};

}  // namespace tauloop
