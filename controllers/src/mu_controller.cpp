#include <tauloop/controllers/mu_controller.hpp>

#include <tauloop/core/error.hpp>

#include <algorithm>

namespace tauloop {

MuController::MuController(const MuOptions& options, double mu_open, double highest_first_mu)
    : feedback_(options.feedback),
      highest_first_mu_(highest_first_mu),
      law_{.eta = require_range("eta", options.eta, 0, DBL_MAX),
           .mu_min = require_range("mu_min", options.mu_min, -DBL_MAX, DBL_MAX),
           .mu_max = require_range("mu_max", options.mu_max, -DBL_MAX, DBL_MAX),
           .mu_open = mu_open} {
  if (options.mu_min > options.mu_max) throw InputError("mu_min must not be above mu_max");
  if (options.mu_init) require_range("mu_init", *options.mu_init, -DBL_MAX, DBL_MAX);
  start_.tau = require_range("tau", options.tau, 0, DBL_MAX);
  start_.mu = std::clamp(options.mu_init.value_or(2 * options.tau), law_.mu_min, law_.mu_max);
}

double MuController::usual_first_mu(double tau) const {
  return std::clamp(std::min(2 * tau, highest_first_mu_), law_.mu_min, law_.mu_max);
}

void MuController::move_tau(ControlState& state, double tau) const {
  const double change = usual_first_mu(tau) - usual_first_mu(state.tau);
  state.mu = std::clamp(state.mu + change, law_.mu_min, law_.mu_max);
  state.tau = tau;
}

std::vector<double> MuController::settings() const {
  return {start_.tau,  start_.mu,   law_.eta,
          law_.mu_min, law_.mu_max, static_cast<double>(feedback_)};
}

void MuController::update(ControlState& state, double surprise_bits) const {
  law_.update(state, surprise_bits);
}

}  // namespace tauloop
