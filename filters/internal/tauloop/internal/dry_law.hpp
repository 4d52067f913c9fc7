#pragma once

#include <tauloop/core/numerics.hpp>

#include <cfloat>

namespace tauloop::internal {

/// DryOptions without the breakers, as plain data for host and device.
struct DryLaw {
  double multiplier;
  double base;
  int allowed_length;
  int longest;  ///< From this length on, a longer repeat loses no more.
  int last_n;
  bool prompt;

  /// For a token that would extend a repeat of this length, which is at least `allowed_length`.
  TAULOOP_PORTABLE float bias(int length) const {
    const double penalty =
        multiplier * numerics::exp2((length - allowed_length) * numerics::log2(base));
    return -static_cast<float>(numerics::min<double>(penalty, FLT_MAX));
  }
};

}  // namespace tauloop::internal
