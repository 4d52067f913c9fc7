#pragma once

#include "kernel/edit_table.cuh"

#include <tauloop/internal/half.hpp>
#include <tauloop/internal/order.hpp>

#include <cuda_fp16.h>

#include <cstdint>

namespace tauloop::gpu {

using Group = float[group_size];

/// Drops the first logit and appends one. A loop over this stays rolled, which keeps rare paths
/// small and out of the register budget, and yet indexes no array.
__device__ inline void slide(Group& logits, float last) {
#pragma unroll
  for (int i = 1; i < group_size; ++i) logits[i - 1] = logits[i];
  logits[group_size - 1] = last;
}

/// Reads a row in groups that are aligned in memory, wherever the row starts. Tokens that are
/// masked or outside the row read as -inf, and nothing outside the row is touched.
struct Reader {
  const void* data;
  const std::uint32_t* mask;
  Dtype dtype;
  int size;
  int skew;       ///< How far into its aligned group token 0 lies.
  bool infinite;  ///< Some allowed token is at +inf: those read as 0, and the others as masked.
  bool edited;    ///< The block's EditTable stands in for some logits.

  __device__ static Reader of(const Launch& launch, unsigned row, bool masked) {
    const BatchLogits& rows = launch.pass.logits;
    const unsigned shift = rows.dtype == Dtype::float32 ? 2 : 1;
    const char* first = static_cast<const char*>(rows.data) + (row * rows.stride << shift);
    return {first,
            masked && rows.masks != nullptr ? rows.masks + row * rows.mask_stride : nullptr,
            rows.dtype,
            launch.vocab_size,
            static_cast<int>((reinterpret_cast<std::uintptr_t>(first) >> shift) % group_size),
            false,
            false};
  }

  __device__ int groups() const {
    return static_cast<int>(static_cast<unsigned>(size + skew + group_size - 1) / group_size);
  }
  __device__ Token first_of(int group) const { return group * group_size - skew; }

  __device__ int group_of(Token token) const {
    return static_cast<int>(static_cast<unsigned>(token + skew) / group_size);
  }

  __device__ float logit(Token token) const {
    const EditTable::Entry* entry = edited ? EditTable::of_block().find(token) : nullptr;
    return entry != nullptr ? entry->logit : unedited_logit(token);
  }

  __device__ float unedited_logit(Token token) const {
    if (token < 0 || token >= size) return internal::minus_infinity();
    if (mask != nullptr && (__ldg(mask + (token >> 5)) >> (token & 31) & 1) == 0)
      return internal::minus_infinity();
    const float value = dtype == Dtype::float32
                            ? __ldg(static_cast<const float*>(data) + token)
                            : widen(__ldg(static_cast<const std::uint16_t*>(data) + token));
    return infinite ? among_infinities(value) : value;
  }

  __device__ void read(int group, Group& logits) const {
    const Token first = first_of(group);
    if (first < 0 || first + group_size > size || infinite ||
        (edited && EditTable::of_block().may_touch(group))) {
#pragma unroll 1
      for (int i = 0; i < group_size; ++i) slide(logits, logit(first + i));
      return;
    }
    load(first, dtype, logits);
    if (mask == nullptr) return;
    const std::uint32_t allowed = __funnelshift_r(
        __ldg(mask + (first >> 5)), __ldg(mask + ((first + group_size - 1) >> 5)), first);
#pragma unroll
    for (int i = 0; i < group_size; ++i)
      logits[i] = (allowed >> i & 1) != 0 ? logits[i] : internal::minus_infinity();
  }

  /// Shares the groups from `begin` to `end` among the block, calling `visit(group, logits)`.
  template <class Visit>
  __device__ void sweep(int begin, int end, Visit visit) const {
#pragma unroll 1
    for (int group = begin + static_cast<int>(threadIdx.x); group < end; group += block_threads) {
      Group logits{};
      read(group, logits);
      visit(group, logits);
    }
  }

  /// The same for the passes that every step makes. A plain row's inner groups have loops of their
  /// own, which spares `read`'s tests at the cost of more code.
  template <class Visit>
  __device__ void stream(int begin, int end, Visit visit) const {
    const bool plain = mask == nullptr && !infinite && !edited && dtype != Dtype::float16;
    const int inner_end = numerics::min(end, group_of(size));
#pragma unroll 1
    for (int group = begin + static_cast<int>(threadIdx.x); group < end;) {
      if (!plain || first_of(group) < 0 || group >= inner_end) {
        Group logits{};
        read(group, logits);
        visit(group, logits);
        group += block_threads;
      } else if (dtype == Dtype::float32) {
        group = sweep_whole<Dtype::float32>(group, inner_end, visit);
      } else {
        group = sweep_whole<Dtype::bfloat16>(group, inner_end, visit);
      }
    }
  }

 private:
  /// A whole group, as it lies in memory.
  __device__ void load(Token first, Dtype type, Group& logits) const {
    if (type == Dtype::float32) {
      const auto* vectors =
          reinterpret_cast<const float4*>(static_cast<const float*>(data) + first);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const float4 four = __ldg(vectors + i);
        logits[4 * i] = four.x;
        logits[4 * i + 1] = four.y;
        logits[4 * i + 2] = four.z;
        logits[4 * i + 3] = four.w;
      }
    } else {
      const uint4 words =
          __ldg(reinterpret_cast<const uint4*>(static_cast<const std::uint16_t*>(data) + first));
      const std::uint32_t pairs[] = {words.x, words.y, words.z, words.w};
      if (type == Dtype::bfloat16) {
#pragma unroll
        for (int i = 0; i < group_size; ++i)
          logits[i] = __uint_as_float(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000);
      } else {
#pragma unroll
        for (int i = 0; i < group_size; ++i)
          logits[i] = from_half(static_cast<std::uint16_t>(pairs[i / 2] >> i % 2 * 16));
      }
    }
  }

  template <Dtype Type, class Visit>
  __device__ int sweep_whole(int group, int end, Visit& visit) const {
#pragma unroll 1
    for (; group < end; group += block_threads) {
      Group logits;
      load(first_of(group), Type, logits);
      visit(group, logits);
    }
    return group;
  }

  __device__ static float from_half(std::uint16_t bits) {
    return __half2float(__ushort_as_half(bits));
  }
  __device__ float widen(std::uint16_t bits) const {
    return dtype == Dtype::float16 ? from_half(bits) : internal::from_bfloat16(bits);
  }
  __device__ static float among_infinities(float value) {
    return value > FLT_MAX ? 0 : internal::minus_infinity();
  }
};

__device__ inline float highest_of(const Group& logits) {
  float highest = logits[0];
#pragma unroll
  for (int i = 1; i < group_size; ++i) highest = fmaxf(highest, logits[i]);
  return highest;
}

}  // namespace tauloop::gpu
