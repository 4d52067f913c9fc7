#include <tauloop/controllers/adaptive_p.hpp>

#include <tauloop/internal/controller_parameters.hpp>

#include <algorithm>
#include <cmath>

namespace tauloop {

AdaptiveP::AdaptiveP(double target, double decay)
    : target_(keep_setting(internal::parameters::adaptive_p::target, target)),
      decay_(keep_setting(internal::parameters::adaptive_p::decay, decay)) {}

ControlState AdaptiveP::start() const {
  return {.mu = target_, .own = {target_ / (1 - decay_), 1 / (1 - decay_)}};
}

void AdaptiveP::apply(Candidates& candidates, const ControlState& state) const {
  candidates.reshape([aim = static_cast<float>(state.mu)](std::span<float> values) {
    const float centre = aim;  // A local, which the loop's stores cannot alias.
    for (float& value : values) {
      const float distance = std::abs(value - centre) * (1 / 0.3F);
      value = 5 - 10 * distance * distance / (1 + distance);
    }
  });
}

void AdaptiveP::update(ControlState& state, double surprise_bits) const {
  auto& [weighted_sum, weight] = state.own;
  weighted_sum = numerics::exp2(-surprise_bits) + decay_ * weighted_sum;
  weight = 1 + decay_ * weight;
  state.mu = std::clamp(2 * target_ - weighted_sum / weight, 0.0, 1.0);
}

}  // namespace tauloop
