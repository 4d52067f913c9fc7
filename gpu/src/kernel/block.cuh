#pragma once

// What the threads of one block do together: barriers, sums and scans.

#include "launch.hpp"

#include <tauloop/internal/mass.hpp>

#include <cub/util_type.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include <cstdint>

namespace tauloop::gpu {

using internal::Key;
using internal::Mass;

inline constexpr unsigned whole_warp = ~0U;

__device__ __forceinline__ int worker() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int warp() { return static_cast<int>(threadIdx.x / 32); }
__device__ __forceinline__ int lane() { return static_cast<int>(threadIdx.x % 32); }

// The lead and the workers wait at different places in the code, which __syncthreads forbids.
__device__ __forceinline__ void sync_block() { asm volatile("barrier.sync 0;" ::: "memory"); }
__device__ __forceinline__ void sync_workers() {
  asm volatile("barrier.sync 1, %0;" ::"n"(workers) : "memory");
}

/// The block's one object of this type. No constructor has run on it.
template <class T>
__device__ __forceinline__ T& in_shared() {
  __shared__ cub::Uninitialized<T> storage;
  return storage.Alias();
}

// Each of these gives its result to every lane.
#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ unsigned warp_sum(unsigned value) {
  return __reduce_add_sync(whole_warp, value);
}
__device__ __forceinline__ unsigned warp_max(unsigned value) {
  return __reduce_max_sync(whole_warp, value);
}
#else
template <class Combine>
__device__ __forceinline__ unsigned warp_reduce(unsigned value, Combine combine) {
  cub::WarpReduce<unsigned>::TempStorage unused;  // A whole warp needs only shuffles.
  return __shfl_sync(whole_warp, cub::WarpReduce<unsigned>(unused).Reduce(value, combine), 0);
}
__device__ __forceinline__ unsigned warp_sum(unsigned value) {
  return warp_reduce(value, [](unsigned a, unsigned b) { return a + b; });
}
__device__ __forceinline__ unsigned warp_max(unsigned value) {
  return warp_reduce(value, [](unsigned a, unsigned b) { return max(a, b); });
}
#endif

/// In three pieces, each short enough that 32 of them cannot overflow.
__device__ __forceinline__ std::uint64_t warp_sum(std::uint64_t value) {
  constexpr unsigned piece = (1U << 22) - 1;
  return warp_sum(static_cast<unsigned>(value) & piece) +
         (std::uint64_t{warp_sum(static_cast<unsigned>(value >> 22) & piece)} << 22) +
         (std::uint64_t{warp_sum(static_cast<unsigned>(value >> 44))} << 44);
}

__device__ __forceinline__ std::uint64_t warp_max(std::uint64_t value) {
  const auto high = static_cast<unsigned>(value >> 32);
  const unsigned highest = warp_max(high);
  return std::uint64_t{highest} << 32 |
         warp_max(high == highest ? static_cast<unsigned>(value) : 0);
}

/// The sum over the lanes up to and including this one.
template <class T>
__device__ __forceinline__ T warp_running_sum(T value) {
  typename cub::WarpScan<T>::TempStorage unused;  // A whole warp needs only shuffles.
  cub::WarpScan<T>(unused).InclusiveSum(value, value);
  return value;
}

// The three summaries of a set of tokens. Each is two words, is all zeros for no tokens, and is
// combined with another by `+`.

/// The total probability mass of some tokens, and their number.
struct alignas(16) Tally {
  Mass mass;
  std::uint64_t count;

  __device__ Tally operator+(Tally other) const { return {mass + other.mass, count + other.count}; }
  __device__ Tally over_warp() const {
    return {warp_sum(mass), warp_sum(static_cast<unsigned>(count))};
  }
};

/// The top token among some, and how many of them are allowed.
struct alignas(16) RowMax {
  /// Stands for the top if some logit is NaN. It is above every other key.
  static constexpr Key nan = (Key{1} << (32 + internal::index_bits)) - 1;

  Key top;
  std::uint64_t allowed;  ///< Tokens above -inf.

  __device__ RowMax operator+(RowMax other) const {
    return {numerics::max(top, other.top), allowed + other.allowed};
  }
  __device__ RowMax over_warp() const {
    return {warp_max(top), warp_sum(static_cast<unsigned>(allowed))};
  }
};

/// The highest and lowest keys of some tokens. The lowest is inverted, so that both are maxima.
struct alignas(16) Span {
  Key highest;
  Key inverted_lowest;

  __device__ static Span of(Key key) { return {key, key ^ RowMax::nan}; }
  __device__ Key lowest() const { return inverted_lowest ^ RowMax::nan; }

  __device__ Span operator+(Span other) const {
    return {numerics::max(highest, other.highest),
            numerics::max(inverted_lowest, other.inverted_lowest)};
  }
  __device__ Span over_warp() const { return {warp_max(highest), warp_max(inverted_lowest)}; }
};

/// Every kind of summary uses these words, which spares a worker two registers for addresses.
struct WarpSums {
  Words of_warp[warps];
};

/// A sum over the workers. Each calls `put`, and after a barrier any thread may call `total`.
template <class Summary>
struct BlockSum {
  __device__ __forceinline__ static void put(Summary mine) {
    const auto sum = numerics::bit_cast<Words>(mine.over_warp());
    if (lane() == 0) in_shared<WarpSums>().of_warp[warp()] = sum;
  }

  __device__ __forceinline__ static Summary total() {
    const Words* of_warp = in_shared<WarpSums>().of_warp;
    auto sum = numerics::bit_cast<Summary>(of_warp[0]);
#pragma unroll
    for (int i = 1; i < warps; ++i) sum = sum + numerics::bit_cast<Summary>(of_warp[i]);
    return sum;
  }
};

/// The sum of the values of the workers before this one. All workers must call it, and must pass
/// another barrier before they call it again for the same type.
template <class T>
__device__ __forceinline__ T sum_before(T mine) {
  __shared__ T of_warp[warps];
  const T running = warp_running_sum(mine);
  if (lane() == 31) of_warp[warp()] = running;
  sync_workers();
  return running - mine + warp_sum(lane() < warp() ? of_warp[lane()] : T{0});
}

/// Whether a running sum first reaches `target` at a term that has `before` ahead of it.
__device__ __forceinline__ bool reaches(Mass target, Mass before, Mass term) {
  return before < target && target <= before + term;
}

}  // namespace tauloop::gpu
