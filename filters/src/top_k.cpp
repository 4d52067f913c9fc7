#include <tauloop/filters/top_k.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

TopK::TopK(int k)
    : PlainStage({.cut = internal::parameters::top_k.checked(k) > 0 ? Cut::first(k) : Cut{}}) {}

}  // namespace tauloop
