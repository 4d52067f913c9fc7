#include <tauloop/controllers/cruise.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/controller_parameters.hpp>
#include <tauloop/internal/lowering.hpp>

namespace tauloop {

Cruise::Cruise(const CruiseOptions& options) : options_(options) {
  namespace parameters = internal::parameters::cruise;
  keep_setting(internal::parameters::tau, options.tau);
  law_.eta = keep_setting(parameters::eta, options.eta);
  keep_unchecked_setting(static_cast<double>(options.feedback));
  law_.cut_bits = -numerics::log2(keep_setting(parameters::min_p, options.min_p));
  law_.mu_min =
      CruiseLaw::mu_at(keep_setting(parameters::min_temperature, options.min_temperature));
  law_.mu_max =
      CruiseLaw::mu_at(keep_setting(parameters::max_temperature, options.max_temperature));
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

void Cruise::lower(internal::Lowering& lowering) const { lowering.cruise(law_); }

}  // namespace tauloop
