#include <tauloop/controllers/mu_controller.hpp>

#include <tauloop/core/error.hpp>

#include <algorithm>

namespace tauloop {

MuController::MuController(const MuOptions& options, double mu_open, double highest_first_mu)
    : feedback_(options.feedback),
      law_{.eta = require_range("eta", options.eta, 0, DBL_MAX),
           .mu_min = require_range("mu_min", options.mu_min, -DBL_MAX, DBL_MAX),
           .mu_max = require_range("mu_max", options.mu_max, -DBL_MAX, DBL_MAX),
           .mu_open = mu_open,
           .highest_first_mu = highest_first_mu} {
  if (options.mu_min > options.mu_max) throw InputError("mu_min must not be above mu_max");
  if (options.mu_init) require_range("mu_init", *options.mu_init, -DBL_MAX, DBL_MAX);
  start_.tau = require_range("tau", options.tau, 0, DBL_MAX);
  start_.mu = options.mu_init ? std::clamp(*options.mu_init, law_.mu_min, law_.mu_max)
                              : law_.first_mu(options.tau);
}

void MuController::move_tau(ControlState& state, double tau) const { law_.move_tau(state, tau); }

std::vector<double> MuController::settings() const {
  return {start_.tau,  start_.mu,   law_.eta,
          law_.mu_min, law_.mu_max, static_cast<double>(feedback_)};
}

void MuController::update(ControlState& state, double surprise_bits) const {
  law_.update(state, surprise_bits);
}

}  // namespace tauloop
