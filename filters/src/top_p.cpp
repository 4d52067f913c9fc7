#include <tauloop/filters/top_p.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

TopP::TopP(double p, int min_keep)
    : PlainStage({.cut = internal::parameters::top_p.checked(p) < 1 ? Cut::mass(p).keeping(min_keep)
                                                                    : Cut{}}) {}

}  // namespace tauloop
