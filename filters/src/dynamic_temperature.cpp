#include <tauloop/filters/dynamic_temperature.hpp>

#include <tauloop/internal/filter_parameters.hpp>

#include <algorithm>

namespace tauloop {

DynamicTemperature::DynamicTemperature(double low, double high, double exponent)
    : low_(keep_setting(internal::parameters::dynamic_temperature::low, low)),
      high_(keep_setting(internal::parameters::dynamic_temperature::high, high)),
      exponent_(keep_setting(internal::parameters::dynamic_temperature::exponent, exponent)) {
  require_range("high", high, low, DBL_MAX);
}

void DynamicTemperature::apply(Candidates& candidates) const {
  const int count = candidates.survivor_count();
  if (count < 2) return;
  const double share =
      std::clamp(candidates.survivor_entropy_bits() / numerics::log2(count), DBL_MIN, 1.0);
  candidates.apply_temperature(
      std::min(high_, low_ + (high_ - low_) * numerics::exp2(exponent_ * numerics::log2(share))));
}

}  // namespace tauloop
