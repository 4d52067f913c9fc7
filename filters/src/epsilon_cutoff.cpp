#include <tauloop/filters/epsilon_cutoff.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

EpsilonCutoff::EpsilonCutoff(double epsilon, int min_keep)
    : PlainStage({.cut = internal::parameters::epsilon_cutoff.checked(epsilon) > 0
                             ? Cut::surprise(-numerics::log2(epsilon)).keeping(min_keep)
                             : Cut{}}) {}

}  // namespace tauloop
