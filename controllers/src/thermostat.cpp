#include <tauloop/controllers/thermostat.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/lowering.hpp>

#include <algorithm>

namespace tauloop {
namespace {

/// mu starts no higher than `max_surprise`, and stops where the temperature reaches its maximum.
MuOptions held(MuOptions options, const HeatLaw& heat) {
  require_range("max_surprise", heat.max_surprise, 0, DBL_MAX);
  require_range("bits_per_doubling", heat.bits_per_doubling, DBL_MIN, DBL_MAX);
  require_range("confidence", heat.confidence, 0, 1);
  require_range("max_temperature", heat.max_temperature, 1, DBL_MAX);
  require_range("mu_max", options.mu_max, -DBL_MAX, DBL_MAX);
  if (options.mu_min > heat.max_surprise)
    throw InputError("mu_min must not be above max_surprise, where mu starts at most");
  if (options.mu_init) {
    options.mu_init =
        std::min(heat.max_surprise, require_range("mu_init", *options.mu_init, -DBL_MAX, DBL_MAX));
  }
  options.mu_max =
      std::min(options.mu_max,
               heat.max_surprise + heat.bits_per_doubling * numerics::log2(heat.max_temperature));
  return options;
}

}  // namespace

Thermostat::Thermostat(const MuOptions& options, const HeatLaw& heat)
    : MuController(held(options, heat), DBL_MAX, heat.max_surprise), heat_(heat) {}

void Thermostat::apply(Candidates& candidates, const ControlState& state) const {
  const double temperature = heat_.temperature(state.mu, candidates.top_surprise_bits());
  candidates.cut(heat_.cut(state.mu));
  candidates.apply_temperature(temperature);
}

std::vector<double> Thermostat::settings() const {
  std::vector<double> all = MuController::settings();
  all.insert(all.end(), {heat_.max_surprise, heat_.bits_per_doubling, heat_.confidence,
                         heat_.max_temperature});
  return all;
}

void Thermostat::lower(internal::Lowering& lowering) const { lowering.thermostat(law(), heat_); }

}  // namespace tauloop
