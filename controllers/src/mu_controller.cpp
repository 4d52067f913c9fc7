#include <tauloop/controllers/mu_controller.hpp>

#include "defining.hpp"

#include <tauloop/internal/mirostat_laws.hpp>

namespace tauloop {

const internal::Table<MuOptions>& internal::mu_table() {
  static const Table<MuOptions> rows{
      tau_row<MuOptions>(),
      {&MuOptions::eta, "eta", 0, DBL_MAX,
       "the learning rate: after each token, mu becomes mu - eta × (surprise - tau)"},
      feedback_row<MuOptions>(),
      {&MuOptions::mu_init, "mu_init", -DBL_MAX, DBL_MAX,
       "the first mu. By default it is twice tau, and for the thermostat at most `max_surprise`"},
      {&MuOptions::mu_min, "mu_min", -DBL_MAX, DBL_MAX,
       "a lower bound on mu. Bounds cost accuracy: without them, the cross-entropy misses tau by "
       "exactly (first mu - last mu) / (eta × steps)"},
      {&MuOptions::mu_max, "mu_max", -DBL_MAX, DBL_MAX, "an upper bound on mu"}};
  return rows;
}

std::vector<Option> internal::mu_options(const std::vector<Option>& further,
                                         const std::string& limit) {
  std::vector<Option> options = mu_table().options();
  std::ranges::find(options, "mu_init", &Option::name)->derive = [=](const Values& values) {
    return std::min(2 * values.number("tau"), limit.empty() ? DBL_MAX : values.number(limit));
  };
  options.insert(options.end(), further.begin(), further.end());
  return options;
}

MuController::MuController(const MuOptions& options, double mu_open, double highest_first_mu)
    : feedback_(options.feedback),
      law_(new Law{options.eta, options.mu_min, options.mu_max, mu_open, highest_first_mu}) {
  internal::mu_table().check(options);
  if (options.mu_min > options.mu_max) throw InputError("mu_min must not be above mu_max");
  start_.tau = options.tau;
  start_.mu = options.mu_init ? numerics::clamp(*options.mu_init, options.mu_min, options.mu_max)
                              : law_->first_mu(options.tau);
  keep_settings({options.tau, start_.mu, options.eta, options.mu_min, options.mu_max,
                 static_cast<double>(options.feedback)});
}

void MuController::move_tau(ControlState& state, double tau) const { law_->move_tau(state, tau); }

void MuController::update(ControlState& state, double surprise_bits) const {
  law_->update(state, surprise_bits);
}

}  // namespace tauloop
