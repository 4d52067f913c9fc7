#include <tauloop/controllers/thermostat.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/controller_parameters.hpp>
#include <tauloop/internal/lowering.hpp>

#include <algorithm>

namespace tauloop {
namespace {

namespace parameters = internal::parameters::thermostat;

/// mu starts no higher than `max_surprise`, and stops where the temperature reaches its maximum.
MuOptions with_bounds_on_mu(MuOptions options, const HeatLaw& heat) {
  const double max_surprise = parameters::max_surprise.checked(heat.max_surprise);
  const double doublings =
      numerics::log2(parameters::max_temperature.checked(heat.max_temperature));
  const double mu_at_max_temperature =
      max_surprise + parameters::bits_per_doubling.checked(heat.bits_per_doubling) * doublings;
  if (options.mu_min > max_surprise)
    throw InputError("mu_min must not be above max_surprise, where mu starts at most");
  if (options.mu_init)
    options.mu_init =
        std::min(max_surprise, internal::parameters::mirostat::mu_init.checked(*options.mu_init));
  options.mu_max = std::min(internal::parameters::mirostat::mu_max.checked(options.mu_max),
                            mu_at_max_temperature);
  return options;
}

}  // namespace

Thermostat::Thermostat(const MuOptions& options, const HeatLaw& heat)
    : MuController(with_bounds_on_mu(options, heat), DBL_MAX, heat.max_surprise), heat_(heat) {
  keep_setting(parameters::max_surprise, heat.max_surprise);
  keep_setting(parameters::bits_per_doubling, heat.bits_per_doubling);
  keep_setting(parameters::confidence, heat.confidence);
  keep_setting(parameters::max_temperature, heat.max_temperature);
}

void Thermostat::apply(Candidates& candidates, const ControlState& state) const {
  const double temperature = heat_.temperature(state.mu, candidates.top_surprise_bits());
  candidates.cut(heat_.cut(state.mu));
  candidates.apply_temperature(temperature);
}

void Thermostat::lower(internal::Lowering& lowering) const { lowering.thermostat(law(), heat_); }

}  // namespace tauloop
