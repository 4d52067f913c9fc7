#include <tauloop/controllers/thermostat.hpp>

#include "defining.hpp"

#include <tauloop/internal/mirostat_laws.hpp>

namespace tauloop {
namespace {

const internal::Table<HeatLaw>& heat_table() {
  static const internal::Table<HeatLaw> rows{
      {&HeatLaw::max_surprise, "max_surprise", 0, DBL_MAX,
       "tokens with more surprise than this, in bits, are always dropped, however high mu is"},
      {&HeatLaw::bits_per_doubling, "bits_per_doubling", 1e-6, DBL_MAX,
       "the thermostat's temperature is 2^((mu - `max_surprise`) / `bits_per_doubling`)"},
      {&HeatLaw::confidence, "confidence", 0, 1,
       "the temperature is not raised at a step whose top token is likelier than this"},
      {&HeatLaw::max_temperature, "max_temperature", 1, DBL_MAX,
       "the thermostat's highest temperature"}};
  return rows;
}

/// mu starts no higher than `max_surprise`, and stops where the temperature reaches its maximum.
MuOptions with_bounds_on_mu(MuOptions options, const HeatLaw& heat) {
  heat_table().check(heat);
  internal::mu_table().check(options);
  if (options.mu_min > heat.max_surprise)
    throw InputError("mu_min must not be above max_surprise, where mu starts at most");
  if (options.mu_init) options.mu_init = std::min(heat.max_surprise, *options.mu_init);
  const double doublings = numerics::log2(heat.max_temperature);
  options.mu_max = std::min(options.mu_max, heat.max_surprise + heat.bits_per_doubling * doublings);
  return options;
}

}  // namespace

ControllerDefinition Thermostat::definition() {
  return {"thermostat",
          "cuts as mirostat_v2 does until mu reaches max_surprise, and then raises the temperature",
          internal::mu_options(heat_table().options(), "max_surprise"), [](const Values& values) {
            return std::make_shared<Thermostat>(internal::mu_table().read(values),
                                                heat_table().read(values));
          }};
}

Thermostat::Thermostat(const MuOptions& options, const HeatLaw& heat)
    : MuController(with_bounds_on_mu(options, heat), DBL_MAX, heat.max_surprise), heat_(heat) {
  keep_settings(heat_table().check(heat));
}

void Thermostat::apply(Candidates& candidates, const ControlState& state) const {
  const double temperature =
      internal::thermostat_temperature(heat_, state.mu, candidates.top_surprise_bits());
  candidates.cut(internal::thermostat_cut(heat_, state.mu));
  candidates.apply_temperature(temperature);
}

}  // namespace tauloop
