#pragma once

#include <tauloop/core/stage.hpp>

namespace tauloop {

/// What a token loses for having been seen, as plain data for host and device.
struct PenaltyLaw {
  float repeat = 1;
  float frequency = 0;
  float presence = 0;

  /// For a count above 0. A logit stays finite, or stays at -inf.
  TAULOOP_PORTABLE float penalised(float logit, int count) const {
    if (logit < -FLT_MAX) return logit;
    const float scaled = logit > 0 ? logit / repeat : logit * repeat;
    return numerics::clamp(scaled - (static_cast<float>(count) * frequency + presence), -FLT_MAX,
                           FLT_MAX);
  }
};

/// Penalises the tokens among the last `last_n` of the prompt and the text; -1 is all of them.
/// Keskar et al., "CTRL", 2019, for `repeat`.
class Penalties final : public Stage {
 public:
  static constexpr int default_last_n = 64;

  /// Without `prompt`, only the generated tokens are looked at.
  explicit Penalties(PenaltyLaw law, int last_n = default_last_n, bool prompt = true);

  std::string_view name() const override { return "penalties"; }
  void apply(Candidates& candidates) const override;
  bool reads_history() const override { return true; }
  std::unique_ptr<Memory> make_memory() const override;
  void lower(internal::Lowering& lowering) const override;

  const PenaltyLaw& law() const { return law_; }
  int last_n() const { return last_n_; }

 private:
  PenaltyLaw law_;
  int last_n_;
  bool prompt_;
};

}  // namespace tauloop
