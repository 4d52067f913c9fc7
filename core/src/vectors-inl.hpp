// Loading any logit type by blocks, and compacting lanes. Included once per instruction set.

#if defined(TAULOOP_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULOOP_VECTORS_INL
#undef TAULOOP_VECTORS_INL
#else
#define TAULOOP_VECTORS_INL
#endif

#include <tauloop/internal/half.hpp>
#include <tauloop/internal/kernels.hpp>

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#undef TAULOOP_UNROLL
#if HWY_IS_ASAN || HWY_IS_TSAN
#define TAULOOP_UNROLL  // Instrumenting the unrolled loops takes minutes.
#else
#define TAULOOP_UNROLL _Pragma("GCC unroll 8")
#endif

// For lambdas, whose captured accumulators stay in registers only if they are inlined.
#undef TAULOOP_INLINE
#define TAULOOP_INLINE HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace tauloop::internal::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> df;
constexpr hn::RebindToSigned<decltype(df)> di;
constexpr hn::RebindToUnsigned<decltype(df)> du;
constexpr std::size_t lanes = hn::MaxLanes(df);
using Floats = hn::Vec<decltype(df)>;
using Choice = hn::Mask<decltype(df)>;

HWY_INLINE Floats load(const float* logits) { return hn::LoadU(df, logits); }

HWY_INLINE Floats load(const hwy::bfloat16_t* logits) {
  const hn::Rebind<std::uint16_t, decltype(df)> narrow;
  const auto bits = hn::LoadU(narrow, reinterpret_cast<const std::uint16_t*>(logits));
  return hn::BitCast(df, hn::ShiftLeft<16>(hn::PromoteTo(du, bits)));
}

HWY_INLINE Floats load(const hwy::float16_t* logits) {
#if HWY_TARGET <= HWY_AVX2
  return hn::PromoteTo(df, hn::LoadU(hn::Rebind<hwy::float16_t, decltype(df)>(), logits));
#else
  // Without F16C, Highway's conversion turns infinities and NaNs into finite numbers.
  std::array<float, lanes> wide{};
  for (std::size_t i = 0; i < lanes; ++i) wide[i] = load_logit(logits, Dtype::float16, i);
  return hn::LoadU(df, wide.data());
#endif
}

HWY_INLINE float load_one(const float* logit) { return *logit; }
HWY_INLINE float load_one(const hwy::bfloat16_t* logit) {
  return load_logit(logit, Dtype::bfloat16, 0);
}
HWY_INLINE float load_one(const hwy::float16_t* logit) {
  return load_logit(logit, Dtype::float16, 0);
}

/// Calls `visit` with a pointer of the row's own type.
template <class Visit>
HWY_INLINE void with_type(Logits row, Visit visit) {
  if (row.dtype == Dtype::float32) {
    visit(static_cast<const float*>(row.data));
  } else if (row.dtype == Dtype::bfloat16) {
    visit(static_cast<const hwy::bfloat16_t*>(row.data));
  } else {
    visit(static_cast<const hwy::float16_t*>(row.data));
  }
}

/// Calls `visit(block, first_index)` for blocks `number(0)` to `number(count - 1)`, which ascend.
/// A last, partial block is copied and padded, so that nothing beyond the row is read.
template <class Number, class Visit>
HWY_INLINE void for_blocks(Logits row, float padding, std::size_t count, Number number,
                           Visit visit) {
  const std::size_t whole = row.size / block_size;
  const bool partial = count > 0 && number(count - 1) == whole;
  const auto visit_whole = [&](const auto* logits) TAULOOP_INLINE {
    for (std::size_t i = 0; i < count - (partial ? 1 : 0); ++i) {
      const std::size_t first = number(i) * block_size;
      visit(logits + first, first);
    }
  };
  with_type(row, visit_whole);
  if (!partial) return;
  std::array<float, block_size> last;
  last.fill(padding);
  const std::size_t first = whole * block_size;
  if (row.dtype == Dtype::float32) {
    std::copy_n(static_cast<const float*>(row.data) + first, row.size - first, last.data());
  } else {
    for (std::size_t i = first; i < row.size; ++i)
      last[i - first] = load_logit(row.data, row.dtype, i);
  }
  visit(static_cast<const float*>(last.data()), first);
}

template <class Visit>
HWY_INLINE void for_each_block(Logits row, float padding, Visit visit) {
  const auto itself = [](std::size_t i) TAULOOP_INLINE { return i; };
  for_blocks(row, padding, (row.size + block_size - 1) / block_size, itself, visit);
}

/// Stores each of four vectors' maximum, and returns a vector whose maximum is theirs. Reducing
/// them together takes under half the shuffles of reducing each alone.
HWY_INLINE Floats store_maxima(Floats a, Floats b, Floats c, Floats d, float* out) {
#if HWY_TARGET == HWY_SCALAR
  for (const Floats each : {a, b, c, d}) *out++ = hn::GetLane(each);
  return hn::Max(hn::Max(a, b), hn::Max(c, d));
#else
  const hn::Repartition<std::uint64_t, decltype(df)> pairs;
  const auto ab =
      hn::BitCast(pairs, hn::Max(hn::InterleaveLower(df, a, b), hn::InterleaveUpper(df, a, b)));
  const auto cd =
      hn::BitCast(pairs, hn::Max(hn::InterleaveLower(df, c, d), hn::InterleaveUpper(df, c, d)));
  const Floats all = hn::Max(hn::BitCast(df, hn::InterleaveLower(pairs, ab, cd)),
                             hn::BitCast(df, hn::InterleaveUpper(pairs, ab, cd)));
  const hn::FixedTag<float, 4> four;
  std::array<float, lanes> parts;
  hn::StoreU(all, df, parts.data());
  auto maxima = hn::LoadU(four, parts.data());
  for (std::size_t i = 4; i < lanes; i += 4) maxima = hn::Max(maxima, hn::LoadU(four, &parts[i]));
  hn::StoreU(maxima, four, out);
  return all;
#endif
}

using Counts = hn::Vec<decltype(di)>;

/// Adds 1 to the counts of the chosen lanes. A chosen lane's mask is -1.
HWY_INLINE Counts count_if(Choice choice, Counts counts) {
#if HWY_TARGET <= HWY_AVX3
  // This is one instruction, which Highway 1.0 has no name for.
  return {_mm512_mask_sub_epi32(counts.raw, choice.raw, counts.raw, hn::Set(di, -1).raw)};
#else
  return hn::Sub(counts, hn::VecFromMask(di, hn::RebindMask(di, choice)));
#endif
}

HWY_INLINE std::size_t total_of(Counts counts) {
  return static_cast<std::size_t>(hn::GetLane(hn::SumOfLanes(di, counts)));
}

HWY_INLINE std::uint64_t bits_of(Choice choice) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(df, choice, bytes.data());
  static_assert(lanes <= 16 && std::endian::native == std::endian::little);
  std::conditional_t<(lanes > 8), std::uint16_t, std::uint8_t> bits = 0;
  std::memcpy(&bits, bytes.data(), sizeof bits);
#if HWY_TARGET <= HWY_AVX3
  // GCC 12 can spill a mask as 16 bits and read it back as more. This keeps it in a register while
  // it is widened.
  asm("" : "+r"(bits));
#endif
  return bits;
}

/// Stores the chosen lanes of a vector side by side, followed by others.
#if HWY_TARGET == HWY_AVX2
// Highway 1.0's CompressStore keeps its table in a local array, which GCC copies on every call.
class Compactor {
 public:
  HWY_INLINE explicit Compactor(Choice choice) : bits_(bits_of(choice)) {}

  HWY_INLINE std::size_t count() const { return hwy::PopCount(bits_); }

  template <class D>
  HWY_INLINE void store(hn::Vec<D> vector, D d, hn::TFromD<D>* out) const {
    hn::StoreU(hn::TableLookupLanes(vector, hn::SetTableIndices(d, orders[bits_].data())), d, out);
  }

 private:
  alignas(32) static constexpr auto orders = [] {
    std::array<std::array<std::int32_t, 8>, 256> table{};
    for (std::size_t bits = 0; bits < table.size(); ++bits) {
      std::size_t next = 0;
      for (std::int32_t lane = 0; lane < 8; ++lane) {
        if ((bits >> lane & 1) != 0) table[bits][next++] = lane;
      }
    }
    return table;
  }();

  std::uint64_t bits_;
};
#else
class Compactor {
 public:
  HWY_INLINE explicit Compactor(Choice choice) : choice_(choice) {}

  HWY_INLINE std::size_t count() const {
#if HWY_TARGET <= HWY_AVX3
    return hwy::PopCount(bits_of(choice_));
#else
    return hn::CountTrue(df, choice_);
#endif
  }

  template <class D>
  HWY_INLINE void store(hn::Vec<D> vector, D d, hn::TFromD<D>* out) const {
    hn::StoreU(hn::BitCast(d, compact(hn::BitCast(di, vector))), d, out);
  }

 private:
  HWY_INLINE Counts compact(Counts vector) const {
#if HWY_TARGET <= HWY_AVX3
    // Highway's form zeroes the spare lanes. On AMD's Zen 4 and 5, that waits for whatever its
    // register held before, which chains a loop's compactions together and doubles its time.
    return {_mm512_mask_compress_epi32(vector.raw, choice_.raw, vector.raw)};
#else
    return hn::Compress(vector, hn::RebindMask(di, choice_));
#endif
  }

  Choice choice_;
};
#endif

}  // namespace tauloop::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
