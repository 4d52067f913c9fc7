#pragma once

#include <tauloop/controllers/mirostat_v2.hpp>

namespace tauloop {

/// How mu beyond `max_surprise` turns into a temperature, as plain data for host and device.
struct HeatLaw {
  double max_surprise = 16;  ///< The cut goes no further than this, in bits.
  double bits_per_doubling = 20;
  double confidence = 0.9;  ///< With a likelier top token, the temperature stays at 1.
  double max_temperature = 4;

  TAULOOP_PORTABLE Cut cut(double mu) const {
    return MirostatV2::cut(numerics::min(mu, max_surprise));
  }

  /// The further temperature of the survivors: 2^((mu - max_surprise) / bits_per_doubling).
  TAULOOP_PORTABLE double temperature(double mu, double top_surprise_bits) const {
    if (mu <= max_surprise || numerics::exp2(-top_surprise_bits) > confidence) return 1;
    return numerics::min(max_temperature, numerics::exp2((mu - max_surprise) / bits_per_doubling));
  }
};

/// Mirostat v2 until cutting less no longer helps; then it raises the temperature behind a fixed
/// cut, on the steps where the model is unsure. So it reaches targets above plain sampling's
/// surprise.
class Thermostat final : public MuController {
 public:
  explicit Thermostat(const MuOptions& options = {}, const HeatLaw& heat = {});

  std::string_view name() const override { return "thermostat"; }
  void apply(Candidates& candidates, const ControlState& state) const override;
  void lower(internal::Lowering& lowering) const override;

  const HeatLaw& heat() const { return heat_; }

 private:
  HeatLaw heat_;
};

}  // namespace tauloop
