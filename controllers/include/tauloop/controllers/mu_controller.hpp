#pragma once

#include <tauloop/controllers/reach.hpp>
#include <tauloop/core/controller.hpp>
#include <tauloop/core/numerics.hpp>

#include <cfloat>
#include <optional>

namespace tauloop {

/// What the Mirostat family shares. Surprise, tau and mu are in bits.
struct MuOptions {
  double tau = 3;
  double eta = 1;
  Distribution feedback = Distribution::model;
  std::optional<double> mu_init = std::nullopt;  ///< 2 tau if absent; held within the bounds.
  double mu_min = -DBL_MAX;
  double mu_max = DBL_MAX;
};

/// The integrator that moves mu, as plain data for host and device.
struct MuLaw {
  double eta;
  double mu_min;
  double mu_max;

  /// From here up, a higher mu cannot raise the surprise. For Mirostat it is 32, where the cut
  /// drops only tokens whose probability is under 2^-32.
  double mu_open;

  /// Unless it is given, mu starts at 2 tau, but not above this.
  double highest_first_mu = DBL_MAX;

  TAULOOP_PORTABLE double first_mu(double tau) const {
    return numerics::clamp(numerics::min(2 * tau, highest_first_mu), mu_min, mu_max);
  }

  TAULOOP_PORTABLE void move_tau(ControlState& state, double tau) const {
    state.mu = numerics::clamp(state.mu + (first_mu(tau) - first_mu(state.tau)), mu_min, mu_max);
    state.tau = tau;
  }

  /// mu <- mu - eta (surprise - tau). Summed over a run, the mean surprise misses tau by
  /// (first mu - last mu) / (eta * steps), which is why mu is unbounded by default.
  TAULOOP_PORTABLE void update(ControlState& state, double surprise_bits) const {
    const double miss = surprise_bits - state.tau;
    const bool saturated = miss < 0 ? state.mu >= numerics::min(mu_open, mu_max)
                                    : state.mu <= numerics::max(0.0, mu_min);
    internal::update_unreachable(state, miss, saturated);
    state.mu = numerics::clamp(state.mu - eta * miss, mu_min, mu_max);
  }
};

/// A controller that holds the mean surprise at tau by moving mu. Subclasses say where mu cuts.
class MuController : public Controller {
 public:
  Distribution feedback() const final { return feedback_; }
  ControlState start() const final { return start_; }
  void update(ControlState& state, double surprise_bits) const final;
  void move_tau(ControlState& state, double tau) const override;

  const MuLaw& law() const { return law_; }

 protected:
  /// MuLaw explains `mu_open` and `highest_first_mu`.
  explicit MuController(const MuOptions& options, double mu_open = 32,
                        double highest_first_mu = DBL_MAX);

 private:
  Distribution feedback_;
  MuLaw law_;
  ControlState start_;
};

}  // namespace tauloop
