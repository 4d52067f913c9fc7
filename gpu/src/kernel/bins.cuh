#pragma once

#include "kernel/block.cuh"

namespace tauloop::gpu {

/// The keys from `low` to `high`, both included.
struct KeyRange {
  Key low;
  Key high;
};

/// Divides a range of keys into at most one bin for each worker, the highest keys first.
///
/// Where it can, it makes the bins equally wide in logits, which spreads a model's tokens well. The
/// width is a power of two, so that a logit's bin and a bin's bounds are both exact. Otherwise they
/// are equally wide in keys, which narrows any range down to one token in the end.
struct Bins {
  float per_logit;  ///< Bins in one unit of logit; 0 if they go by keys.
  int first;        ///< By logits: the highest logit times `per_logit`, rounded down.
  int shift;        ///< By keys: log2 of a bin's width.

  __device__ __forceinline__ static Bins over(KeyRange range) {
    const float highest = internal::logit_of(range.high);
    const float lowest = internal::logit_of(range.low);
    // Rounding at the two ends may take two more bins. Clearing the fraction leaves a power of two.
    const float most = __fdividef(workers - 3, highest - lowest);
    const float per_logit = __uint_as_float(__float_as_uint(most) & 0xFF800000U);
    if (per_logit >= 1 && per_logit <= 0x1p40F &&
        fmaxf(fabsf(highest), fabsf(lowest)) * per_logit < 0x1p23F)
      return {per_logit, __float2int_rd(highest * per_logit), 0};
    static_assert(workers == 1 << 8);
    return {0, 0, max(0, 64 - 8 - __clzll(static_cast<long long>(range.high - range.low)))};
  }

  __device__ __forceinline__ int of(KeyRange range, Key key, float logit) const {
    return per_logit != 0 ? first - __float2int_rd(logit * per_logit)
                          : static_cast<int>((range.high - key) >> shift);
  }

  /// The keys of `range` that fall into a bin.
  __device__ __forceinline__ KeyRange keys_in(KeyRange range, int bin) const {
    if (per_logit == 0) {
      const Key high = range.high - (static_cast<Key>(bin) << shift);
      return {high - numerics::min(high - range.low, (Key{1} << shift) - 1), high};
    }
    const float width = __uint_as_float(0x7F000000U - __float_as_uint(per_logit));  // 1 / per_logit
    const auto lowest_in = [&](int number) {
      return internal::key_of(static_cast<float>(first - number) * width, internal::last_index);
    };
    return {numerics::max(range.low, lowest_in(bin)),
            numerics::min(range.high, lowest_in(bin - 1) - 1)};
  }
};

}  // namespace tauloop::gpu
