#include <tauloop/filters/top_a.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

TopA::TopA(double a, int min_keep)
    : PlainStage({.cut = internal::parameters::top_a.checked(a) > 0
                             ? Cut::top_squared(-numerics::log2(a)).keeping(min_keep)
                             : Cut{}}) {}

}  // namespace tauloop
