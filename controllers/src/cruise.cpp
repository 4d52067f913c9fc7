#include <tauloop/controllers/cruise.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/core/targets.hpp>

#include <algorithm>

namespace tauloop {

Cruise::Cruise(const CruiseOptions& options)
    : options_(options),
      law_{.eta = require_range("eta", options.eta, 0, 100),
           .cut_bits = -numerics::log2(require_range("min_p", options.min_p, 1e-12, 1)),
           .mu_min = CruiseLaw::mu_at(
               require_range("min_temperature", options.min_temperature, 0.01, 100)),
           .mu_max = CruiseLaw::mu_at(
               require_range("max_temperature", options.max_temperature, 0.01, 100))} {
  require_range("tau", options.tau, 0, DBL_MAX);
  if (options.min_temperature > options.max_temperature)
    throw InputError("min_temperature must not be above max_temperature");
}

ControlState Cruise::start() const {
  return {.tau = options_.tau, .mu = law_.first_mu(options_.tau)};
}

/// The stages already give this tau, so it starts at a temperature of 1, and with nothing to learn
/// in a hurry.
ControlState Cruise::take_over_at(double tau) const {
  return {.tau = tau,
          .mu = std::clamp(CruiseLaw::mu_at_1, law_.mu_min, law_.mu_max),
          .own = {0, tokens_to_measure}};
}

void Cruise::move_tau(ControlState& state, double tau) const {
  state.mu += law_.first_mu(tau) - law_.first_mu(state.tau);
  state.tau = tau;
}

void Cruise::apply(Candidates& candidates, const ControlState& state) const {
  const double temperature = law_.temperature(state.mu);
  candidates.cut(law_.cut(temperature));
  candidates.apply_temperature(temperature);
}

void Cruise::update(ControlState& state, double surprise_bits) const {
  law_.update(state, surprise_bits);
}

std::vector<double> Cruise::settings() const {
  return {options_.tau,
          options_.eta,
          static_cast<double>(options_.feedback),
          options_.min_p,
          options_.min_temperature,
          options_.max_temperature};
}

}  // namespace tauloop
