#include <tauloop/filters/min_p.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

MinP::MinP(double p, int min_keep)
    : PlainStage({.cut = internal::parameters::min_p.checked(p) > 0
                             ? Cut::gap(-numerics::log2(p)).keeping(min_keep)
                             : Cut{}}) {}

}  // namespace tauloop
