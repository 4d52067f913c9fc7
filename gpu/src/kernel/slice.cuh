#pragma once

// A block's copy of its share of a row. The row is read from global memory once, and every later
// pass goes over this copy.

#include "kernel/block.cuh"

#include <tauloop/internal/half.hpp>

#include <cuda_fp16.h>

namespace tauloop::gpu {

/// A row of logits where the caller has it.
struct Source {
  const char* data;
  const std::uint32_t* mask;
  Dtype dtype;
  int size;

  __device__ static Source of(const Launch& launch, int row, bool masked) {
    const BatchLogits& rows = launch.pass.logits;
    Source source{static_cast<const char*>(rows.data),
                  masked && rows.masks != nullptr ? rows.masks + row * rows.mask_stride : nullptr,
                  rows.dtype, launch.vocab_size};
    source.data += row * rows.stride << source.size_shift();
    return source;
  }

  /// log2 of the bytes of one logit.
  __device__ int size_shift() const { return dtype == Dtype::float32 ? 2 : 1; }

  /// How far token 0 lies into a group that is aligned in memory.
  __device__ int skew() const {
    return static_cast<int>((reinterpret_cast<std::uintptr_t>(data) >> size_shift()) % group_size);
  }

  /// -inf for a token that is masked, or outside the row.
  __device__ float logit(Token token) const {
    if (token < 0 || token >= size) return internal::minus_infinity();
    if (mask != nullptr && (__ldg(mask + (token >> 5)) >> (token & 31) & 1) == 0)
      return internal::minus_infinity();
    if (dtype == Dtype::float32) return __ldg(reinterpret_cast<const float*>(data) + token);
    return widen(__ldg(reinterpret_cast<const std::uint16_t*>(data) + token));
  }

  /// Converts the 16-bit logit in the low half of `bits` to a float.
  __device__ float widen(std::uint32_t bits) const {
    return dtype == Dtype::bfloat16
               ? internal::from_bfloat16(bits)
               : __half2float(__ushort_as_half(static_cast<std::uint16_t>(bits)));
  }
};

/// If some allowed tokens are at +inf, those share the probability equally.
__device__ __forceinline__ float among_infinities(float logit) {
  return logit > FLT_MAX ? 0 : internal::minus_infinity();
}

/// Neighbouring tokens as floats, with -inf for those that are masked or outside the row. Each warp
/// has a part of it in one piece, so that the team's warps stand in the order of the tokens. Within
/// a part the lanes' groups alternate, so that a warp reads neighbouring addresses.
struct Slice {
  /// From one of a worker's groups to its next.
  static constexpr int group_stride = 32 * group_size;

  float* cells;
  int layers;
  Token first;  ///< The token of cell 0. It is negative in a row that starts inside a group.

  __device__ int size() const { return layers * layer_size; }
  __device__ int part_size() const { return layers * group_stride; }
  __device__ bool holds(Token token) const { return token >= first && token < first + size(); }
  __device__ float& cell_of(Token token) const { return cells[token - first]; }

  /// Where this worker's first group starts.
  __device__ int own_start() const { return warp() * part_size() + lane() * group_size; }

  __device__ float4& own_group(int layer) const {
    return *reinterpret_cast<float4*>(cells + own_start() + layer * group_stride);
  }

  __device__ __forceinline__ void load(const Source& source) const {
    if (source.dtype == Dtype::float32) {
      load_whole_groups<float4>(source, [](float4 group) { return group; });
    } else {
      load_whole_groups<uint2>(source, [&](uint2 bits) {
        return float4{source.widen(bits.x), source.widen(bits.x >> 16), source.widen(bits.y),
                      source.widen(bits.y >> 16)};
      });
    }
    load_if_partial(source, 0);
    load_if_partial(source, source.size - 1);
    if (source.mask != nullptr) apply_mask(source);
  }

  /// Finds the top token among this worker's cells, and counts those that are allowed.
  __device__ __forceinline__ RowMax scan() const {
    float highest = internal::minus_infinity();
    int highest_layer = 0;
    unsigned allowed = 0;
    bool nan = false;
#pragma unroll 2
    for (int layer = 0; layer < layers; ++layer) {
      const float4 group = own_group(layer);
      const float here = fmaxf(fmaxf(group.x, group.y), fmaxf(group.z, group.w));
      if (here > highest) {
        highest = here;
        highest_layer = layer;
      }
      each_of(group, [&](int /*i*/, float logit) {
        allowed += logit >= -FLT_MAX ? 1 : 0;
        nan |= logit != logit;
      });
    }
    const float4 group = own_group(highest_layer);
    int within = 3;  // Of equal logits, the first wins.
    if (group.z == highest) within = 2;
    if (group.y == highest) within = 1;
    if (group.x == highest) within = 0;
    const Token token = first + own_start() + highest_layer * group_stride + within;
    const Key top = allowed > 0 ? internal::key_of(highest, token) : 0;
    return {nan ? RowMax::nan : top, allowed};
  }

  /// Calls `visit(key, logit)` for this worker's tokens whose keys are from `low` to `high`. If
  /// neither of those `splits_ties`, a token's logit alone says whether it is one of them.
  ///
  /// Usually few are. They are marked first and visited afterwards, so that the lanes of a warp
  /// make their visits at the same time, wherever their tokens lie.
  template <class Visit>
  __device__ __forceinline__ void for_each(Key low, Key high, bool splits_ties, Visit visit) const {
    constexpr int layers_at_once = 32 / group_size;
    const float lowest = internal::logit_of(low);
    const float highest = internal::logit_of(high);
#pragma unroll 1
    for (int begin = 0; begin < layers; begin += layers_at_once) {
      unsigned marks = 0;
#pragma unroll 2
      for (int layer = min(layers, begin + layers_at_once) - 1; layer >= begin; --layer) {
        marks <<= group_size;
        each_of(own_group(layer), [&](int i, float logit) {
          if (logit >= lowest && logit <= highest) marks |= 1U << i;
        });
      }
      const int start = own_start() + begin * group_stride;
#pragma unroll 1
      while (marks != 0) {
        const unsigned mark = 31 - __clz(static_cast<int>(marks));
        marks ^= 1U << mark;
        const int cell =
            start + static_cast<int>(mark / group_size * group_stride + mark % group_size);
        const float logit = cells[cell];
        const Key key = internal::key_of(logit, first + cell);
        if (!splits_ties || (key >= low && key <= high)) visit(key, logit);
      }
    }
  }

  /// The total mass of this worker's cells.
  __device__ __forceinline__ Mass mass(float top, float scale) const {
    Mass sum = 0;
#pragma unroll 2
    for (int layer = 0; layer < layers; ++layer) {
      each_of(own_group(layer),
              [&](int /*i*/, float logit) { sum += internal::mass_of(logit, top, scale); });
    }
    return sum;
  }

  /// Replaces each of this worker's groups by `change(its first token, group)`.
  template <class Change>
  __device__ __forceinline__ void rewrite(Change change) const {
#pragma unroll 2
    for (int layer = 0; layer < layers; ++layer) {
      const Token token = first + own_start() + layer * group_stride;
      own_group(layer) = change(token, own_group(layer));
    }
  }

 private:
  template <class Visit>
  __device__ __forceinline__ static void each_of(float4 group, Visit visit) {
    visit(0, group.x);
    visit(1, group.y);
    visit(2, group.z);
    visit(3, group.w);
  }

  /// Groups that lie wholly inside the row, so that nothing outside it is touched.
  template <class Bits, class Widen>
  __device__ __forceinline__ void load_whole_groups(const Source& source, Widen widen) const {
    // Loads are issued together, so that their waits overlap. More would spill registers.
    constexpr int in_flight = 6;
    const float none = internal::minus_infinity();
    const auto whole_below = static_cast<unsigned>(max(0, source.size - group_size + 1));
#pragma unroll 1
    for (int begin = 0; begin < layers; begin += in_flight) {
      const Token token = first + own_start() + begin * group_stride;
      const auto* from = reinterpret_cast<const Bits*>(
          source.data + token * static_cast<int>(sizeof(Bits) / group_size));
      const auto is_whole = [&](int i) {
        return static_cast<unsigned>(token + i * group_stride) < whole_below;
      };
      Bits bits[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i)
        bits[i] = begin + i < layers && is_whole(i) ? __ldg(from + i * 32) : Bits{};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (begin + i == layers) break;
        own_group(begin + i) = is_whole(i) ? widen(bits[i]) : float4{none, none, none, none};
      }
    }
  }

  /// Loads this token's group one logit at a time, if it is this worker's and overhangs the row.
  __device__ __forceinline__ void load_if_partial(const Source& source, Token token) const {
    const Token start = token - ((token - first) & (group_size - 1));
    if (start >= 0 && start + group_size <= source.size) return;
    const int distance = start - first - own_start();
    if (distance < 0 || distance >= part_size() || distance % group_stride != 0) return;
    own_group(distance / group_stride) = {source.logit(start), source.logit(start + 1),
                                          source.logit(start + 2), source.logit(start + 3)};
  }

  __device__ __forceinline__ void apply_mask(const Source& source) const {
    // Cells outside the row are -inf already, so it does not matter which bits they get.
    const auto word_of = [&](Token token) {
      return __ldg(source.mask + (numerics::clamp(token, 0, source.size - 1) >> 5));
    };
    rewrite([&](Token token, float4 group) {
      const unsigned allowed =
          __funnelshift_r(word_of(token), word_of(token + group_size - 1), token);
      const float none = internal::minus_infinity();
      return float4{(allowed & 1) != 0 ? group.x : none, (allowed & 2) != 0 ? group.y : none,
                    (allowed & 4) != 0 ? group.z : none, (allowed & 8) != 0 ? group.w : none};
    });
  }
};

}  // namespace tauloop::gpu
