#include <tauloop/controllers/cruise.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/lowering.hpp>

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

ControlState Cruise::take_over_at(double tau) const { return law_.take_over_at(tau); }

void Cruise::move_tau(ControlState& state, double tau) const { law_.move_tau(state, tau); }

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

void Cruise::lower(internal::Lowering& lowering) const { lowering.cruise(law_); }

}  // namespace tauloop
