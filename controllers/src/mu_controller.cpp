#include <tauloop/controllers/mu_controller.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/controller_parameters.hpp>

namespace tauloop {

MuController::MuController(const MuOptions& options, double mu_open, double highest_first_mu)
    : feedback_(options.feedback),
      law_{options.eta, options.mu_min, options.mu_max, mu_open, highest_first_mu} {
  namespace parameters = internal::parameters::mirostat;
  if (options.mu_min > options.mu_max) throw InputError("mu_min must not be above mu_max");
  start_.tau = keep_setting(internal::parameters::tau, options.tau);
  start_.mu = options.mu_init ? numerics::clamp(parameters::mu_init.checked(*options.mu_init),
                                                law_.mu_min, law_.mu_max)
                              : law_.first_mu(options.tau);
  keep_unchecked_setting(start_.mu);
  keep_setting(parameters::eta, options.eta);
  keep_setting(parameters::mu_min, options.mu_min);
  keep_setting(parameters::mu_max, options.mu_max);
  keep_unchecked_setting(static_cast<double>(options.feedback));
}

void MuController::move_tau(ControlState& state, double tau) const { law_.move_tau(state, tau); }

void MuController::update(ControlState& state, double surprise_bits) const {
  law_.update(state, surprise_bits);
}

}  // namespace tauloop
