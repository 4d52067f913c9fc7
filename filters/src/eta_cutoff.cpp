#include <tauloop/filters/eta_cutoff.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

EtaCutoff::EtaCutoff(double eta, int min_keep)
    : PlainStage({.cut = internal::parameters::eta_cutoff.checked(eta) > 0
                             ? Cut::eta(-numerics::log2(eta)).keeping(min_keep)
                             : Cut{}}) {}

}  // namespace tauloop
