#include <tauloop/filters/top_n_sigma.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

TopNSigma::TopNSigma(double n, int min_keep)
    : PlainStage({.cut = internal::parameters::top_n_sigma.checked(n) > 0
                             ? Cut::deviations(n).keeping(min_keep)
                             : Cut{}}) {}

}  // namespace tauloop
