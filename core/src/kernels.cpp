#include <tauloop/internal/kernels.hpp>

#include <tauloop/internal/half.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.

#include <hwy/highway.h>

#include "vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauloop::internal::kernels::HWY_NAMESPACE {

constexpr float no_logit = -std::numeric_limits<float>::infinity();

/// A maximum may drop a NaN, but a sum keeps it, and costs less than a comparison and an OR.
template <class T>
HWY_INLINE Floats lane_maxima(const T* block, Floats& sum) {
  Floats top = load(block);
  Floats block_sum = top;
  TAULOOP_UNROLL
  for (std::size_t i = lanes; i < block_size; i += lanes) {
    const Floats logits = load(block + i);
    top = hn::Max(top, logits);
    block_sum = hn::Add(block_sum, logits);
  }
  sum = hn::Add(sum, block_sum);
  return top;
}

Scan scan(Logits row, float* block_maxima) {
  Floats top = hn::Set(df, no_logit);
  Floats sum = hn::Zero(df);
  const std::size_t fours = row.size / (4 * block_size);
  with_type(row, [&](const auto* logits) TAULOOP_INLINE {
    for (std::size_t four = 0; four < fours; ++four, logits += 4 * block_size) {
      const Floats first = lane_maxima(logits, sum);
      const Floats second = lane_maxima(logits + block_size, sum);
      const Floats third = lane_maxima(logits + 2 * block_size, sum);
      const Floats fourth = lane_maxima(logits + 3 * block_size, sum);
      top = hn::Max(top, store_maxima(first, second, third, fourth, block_maxima + 4 * four));
    }
  });
  const std::size_t done = 4 * fours * block_size;
  const bool all_finite = hn::AllTrue(df, hn::IsFinite(sum));  // Before any padding is added.
  for_each_block(row.slice(done, row.size - done), no_logit,
                 [&](const auto* block, std::size_t first) TAULOOP_INLINE {
                   const Floats block_top = lane_maxima(block, sum);
                   block_maxima[(done + first) / block_size] =
                       hn::GetLane(hn::MaxOfLanes(df, block_top));
                   top = hn::Max(top, block_top);
                 });
  return {hn::GetLane(hn::MaxOfLanes(df, top)), !hn::AllFalse(df, hn::IsNaN(sum)),
          all_finite ? done : 0};
}

void widen(Logits row, Mask mask, float* out) {
  std::array<std::uint32_t, lanes> powers{};
  for (std::size_t lane = 0; lane < lanes; ++lane) powers[lane] = 1U << lane;
  const auto lane_bits = hn::LoadU(du, powers.data());
  for_each_block(row, no_logit, [&](const auto* block, std::size_t first) TAULOOP_INLINE {
    std::uint64_t allowed = ~std::uint64_t{0};
    if (!mask.empty()) {
      const std::size_t word = first / 32;
      allowed = mask[word] | (word + 1 < mask.size() ? std::uint64_t{mask[word + 1]} << 32 : 0);
    }
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < block_size; i += lanes) {
      const auto bits = hn::Set(du, static_cast<std::uint32_t>(allowed >> i));
      const auto keep = hn::RebindMask(df, hn::TestBit(bits, lane_bits));
      hn::StoreU(hn::IfThenElse(keep, load(block + i), hn::Set(df, no_logit)), df, out + first + i);
    }
  });
}

/// The polynomial is one long chain of dependent steps, so several vectors go through it side by
/// side.
constexpr std::size_t interleaved = 4;
using Group =
    Floats[interleaved];  // A std::array's constructor would lack the target's attributes.

HWY_INLINE Floats exponent_of(Floats logit, Floats top, Floats scale) {
  return hn::Max(hn::Mul(hn::Sub(logit, top), scale), hn::Set(df, lowest_exponent));
}

/// `mass_of` before its last rounding. The exponent is split into a whole number and a fraction
/// `f`. A polynomial gives 2^f, and the whole number is then added to that float's exponent bits.
template <class T>
HWY_INLINE void unrounded_masses(const T* logits, Floats top, Floats scale, Group& power) {
  const Floats rounder = hn::Set(df, exponent_rounder);
  Group rounded;
  Group f;
  TAULOOP_UNROLL
  for (std::size_t i = 0; i < interleaved; ++i) {
    f[i] = exponent_of(load(logits + i * lanes), top, scale);
    rounded[i] = hn::Add(f[i], rounder);
    f[i] = hn::Sub(f[i], hn::Sub(rounded[i], rounder));
    power[i] = hn::Set(df, exp2_c6);
  }
#if HWY_NATIVE_FMA
  constexpr std::array coefficients{exp2_c5, exp2_c4, exp2_c3, exp2_c2, exp2_c1, 1.0F};
  TAULOOP_UNROLL
  for (const float coefficient : coefficients) {
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < interleaved; ++i)
      power[i] = hn::MulAdd(power[i], f[i], hn::Set(df, coefficient));
  }
#else
  std::array<float, interleaved * lanes> each{};
  for (std::size_t i = 0; i < interleaved; ++i) hn::StoreU(f[i], df, &each[i * lanes]);
  for (float& value : each) value = exp2_fraction(value);
  for (std::size_t i = 0; i < interleaved; ++i) power[i] = hn::LoadU(df, &each[i * lanes]);
#endif
  TAULOOP_UNROLL
  for (std::size_t i = 0; i < interleaved; ++i) {
    power[i] = hn::BitCast(
        df, hn::Add(hn::BitCast(du, power[i]), hn::ShiftLeft<23>(hn::BitCast(du, rounded[i]))));
  }
}

/// The term for an entropy: each mass times its token's gap from the top, in bits.
HWY_INLINE Floats times_gap(Floats mass, Floats logit, Floats top, Floats scale) {
  return hn::Mul(mass, hn::Neg(exponent_of(logit, top, scale)));
}

/// `term_of` before its last rounding, for a mass or a depth.
template <Term What, class T>
HWY_INLINE void unrounded_terms(const T* logits, Floats top, Floats scale, Group& terms) {
  if constexpr (What == Term::mass) {
    unrounded_masses(logits, top, scale, terms);
  } else {
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < interleaved; ++i) {
      const Floats logit = load(logits + i * lanes);
      const Floats depth = hn::Min(hn::Mul(hn::Sub(top, logit), scale), hn::Set(df, 1));
      const Floats held = hn::IfThenElseZero(hn::Gt(logit, hn::Set(df, no_logit)), depth);
      terms[i] = hn::Mul(What == Term::depth ? held : hn::Mul(held, held), hn::Set(df, 0x1p44F));
    }
  }
}

/// Adds up floats of at most 2^44, each rounded to a whole number, exactly. Vectors have no quick
/// conversion to 64-bit integers, so each float is split into two 32-bit limbs.
///
/// Adding 1.5 * 2^23 to a float rounds it to a whole number, and leaves that number in its low
/// bits. 1.5 * 2^45 does the same in units of 2^22. So the bits can be summed as they are, and the
/// two constants taken off afterwards. The low limb is what the high one leaves over, and is
/// signed.
class LimbSum {
 public:
  HWY_INLINE LimbSum() : highs_(hn::Zero(du)), lows_(hn::Zero(du)) {}

  HWY_INLINE void add(Floats value) {
    const Floats high = hn::Add(value, hn::Set(df, high_rounder));
    const Floats rest = hn::Sub(value, hn::Sub(high, hn::Set(df, high_rounder)));
    highs_ = hn::Add(highs_, hn::BitCast(du, high));
    lows_ = hn::Add(lows_, hn::BitCast(du, hn::Add(rest, hn::Set(df, low_rounder))));
  }

  /// Call this after each block, with the index of the block's first logit. At the end of a chunk
  /// it empties the limbs, before they can overflow.
  HWY_INLINE void end_block(std::size_t first, std::size_t row_size, Mass* chunk_sums) {
    const auto added = static_cast<std::uint32_t>(first % chunk_size + block_size);
    if (added < chunk_size && first + block_size < row_size) return;
    const std::uint32_t high = hn::GetLane(hn::SumOfLanes(du, highs_)) -
                               added * std::bit_cast<std::uint32_t>(high_rounder);
    const std::uint32_t low =
        hn::GetLane(hn::SumOfLanes(du, lows_)) - added * std::bit_cast<std::uint32_t>(low_rounder);
    const Mass sum = (Mass{high} << 22) + static_cast<Mass>(static_cast<std::int32_t>(low));
    if (chunk_sums != nullptr) chunk_sums[first / chunk_size] = sum;
    total_ += sum;
    highs_ = lows_ = hn::Zero(du);
  }

  HWY_INLINE Mass total() const { return total_; }

 private:
  static constexpr float high_rounder = 0x1.8p45F;
  static constexpr float low_rounder = 0x1.8p23F;

  hn::Vec<decltype(du)> highs_;
  hn::Vec<decltype(du)> lows_;
  Mass total_ = 0;
};

template <Term What, bool Store = false>
Mass sum_of(Logits row, float top, float scale, Mass* chunk_sums, float* stored) {
  const Floats tops = hn::Set(df, top);
  const Floats scales = hn::Set(df, scale);
  LimbSum sum;
  for_each_block(row, no_logit, [&](const auto* block, std::size_t first) TAULOOP_INLINE {
    for (std::size_t i = 0; i < block_size; i += interleaved * lanes) {
      Group terms;
      unrounded_terms<What>(block + i, tops, scales, terms);
      TAULOOP_UNROLL
      for (std::size_t j = 0; j < interleaved; ++j) {
        sum.add(terms[j]);
        if constexpr (Store) hn::StoreU(terms[j], df, stored + first + i + j * lanes);
      }
    }
    sum.end_block(first, row.size, chunk_sums);
  });
  return sum.total();
}

Mass sum_mass(Logits row, float top, float scale, Mass* chunk_sums) {
  return sum_of<Term::mass>(row, top, scale, chunk_sums, nullptr);
}

Mass sum_and_store_mass(Logits row, float top, float scale, Mass* chunk_sums, float* masses) {
  return sum_of<Term::mass, true>(row, top, scale, chunk_sums, masses);
}

MassAndGaps sum_mass_and_gaps(Logits row, float top, float scale, Mass* chunk_sums) {
  const Floats tops = hn::Set(df, top);
  const Floats scales = hn::Set(df, scale);
  LimbSum mass;
  LimbSum gaps;
  for_each_block(row, no_logit, [&](const auto* block, std::size_t first) TAULOOP_INLINE {
    for (std::size_t i = 0; i < block_size; i += interleaved * lanes) {
      Group masses;
      unrounded_masses(block + i, tops, scales, masses);
      TAULOOP_UNROLL
      for (std::size_t j = 0; j < interleaved; ++j) {
        mass.add(masses[j]);
        gaps.add(times_gap(masses[j], load(block + i + j * lanes), tops, scales));
      }
    }
    mass.end_block(first, row.size, chunk_sums);
    gaps.end_block(first, row.size, nullptr);
  });
  return {mass.total(), gaps.total()};
}

Mass sum_terms(Term term, Logits row, float top, float scale) {
  if (term == Term::mass) return sum_mass(row, top, scale, nullptr);
  if (term == Term::mass_times_gap)
    return sum_mass_and_gaps(row, top, scale, nullptr).mass_times_gap;
  return term == Term::depth ? sum_of<Term::depth>(row, top, scale, nullptr, nullptr)
                             : sum_of<Term::depth_squared>(row, top, scale, nullptr, nullptr);
}

PrefixSum sum_stored_mass(Logits row, const float* masses, Key edge, Mass* chunk_sums) {
  // A logit that ties with the edge's is kept up to the edge's token. Whole blocks are decided
  // here, and the rest of that token's block is taken off below.
  const auto last_tie = static_cast<std::size_t>(token_of(edge));
  const float next_logit = logit_of(edge + (Key{1} << index_bits));
  LimbSum sum;
  auto counts = hn::Zero(di);
  for_each_block(row, no_logit, [&](const auto* block, std::size_t first) TAULOOP_INLINE {
    const Floats lowest = hn::Set(df, first <= last_tie ? logit_of(edge) : next_logit);
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < block_size; i += lanes) {
      const Choice kept = hn::Ge(load(block + i), lowest);
      sum.add(hn::IfThenElseZero(kept, load(masses + first + i)));
      counts = count_if(kept, counts);
    }
    sum.end_block(first, row.size, chunk_sums);
  });
  PrefixSum prefix{sum.total(), total_of(counts)};
  for (std::size_t i = last_tie + 1; i % block_size != 0 && i < row.size; ++i) {
    if (load_logit(row.data, row.dtype, i) != logit_of(edge)) continue;
    chunk_sums[i / chunk_size] -= nearest_whole(masses[i]);
    prefix = {prefix.mass - nearest_whole(masses[i]), prefix.count - 1};
  }
  return prefix;
}

float estimate_mass_under(std::span<const float> masses, float limit) {
  // The sample is about 256 evenly spaced runs of one cache line each. It soon lies in the L1
  // cache, and is large enough to put a wide prefix's tail within about 4%.
  constexpr std::size_t runs = 256;
  constexpr std::size_t run_size = 16;
  // With an odd number of lines between them, the runs spread over all of the cache's sets.
  const std::size_t stride = (masses.size() / runs / run_size | 1) * run_size;
  Floats sums[interleaved];
  for (Floats& sum : sums) sum = hn::Zero(df);
  std::size_t sampled = 0;
  for (std::size_t first = 0; first + interleaved * stride <= masses.size();
       first += interleaved * stride, sampled += interleaved * run_size) {
    TAULOOP_UNROLL
    for (std::size_t j = 0; j < interleaved; ++j) {
      for (std::size_t i = 0; i < run_size; i += lanes) {
        const Floats mass = load(&masses[first + j * stride + i]);
        sums[j] = hn::Add(sums[j], hn::IfThenElseZero(hn::Lt(mass, hn::Set(df, limit)), mass));
      }
    }
  }
  float total = 0;
  for (const Floats sum : sums) total += hn::GetLane(hn::SumOfLanes(df, sum));
  return total * static_cast<float>(masses.size()) /
         static_cast<float>(std::max<std::size_t>(1, sampled));
}

void write_masses(Logits row, float top, float scale, float* out) {
  for_each_block(row, no_logit, [&](const auto* block, std::size_t first) TAULOOP_INLINE {
    for (std::size_t i = 0; i < block_size; i += interleaved * lanes) {
      Group masses;
      unrounded_masses(block + i, hn::Set(df, top), hn::Set(df, scale), masses);
      TAULOOP_UNROLL
      for (std::size_t j = 0; j < interleaved; ++j)
        hn::StoreU(masses[j], df, out + first + i + j * lanes);
    }
  });
}

float lowest(Logits row) {
  Floats least = hn::Set(df, FLT_MAX);
  for_each_block(row, no_logit, [&](const auto* block, std::size_t /*first*/) TAULOOP_INLINE {
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < block_size; i += lanes) {
      const Floats logits = load(block + i);
      least = hn::Min(least, hn::IfThenElse(hn::Gt(logits, hn::Set(df, no_logit)), logits,
                                            hn::Set(df, FLT_MAX)));
    }
  });
  return hn::GetLane(hn::MinOfLanes(df, least));
}

std::size_t count_allowed(Logits row) {
  auto count = hn::Zero(di);
  for_each_block(row, no_logit, [&](const auto* block, std::size_t /*first*/) TAULOOP_INLINE {
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < block_size; i += lanes) {
      count = count_if(hn::Gt(load(block + i), hn::Set(df, no_logit)), count);
    }
  });
  return total_of(count);
}

std::size_t find_nth(Logits row, float value, std::size_t n) {
  std::size_t position = row.size;
  for_each_block(row, no_logit, [&](const auto* block, std::size_t first) TAULOOP_INLINE {
    if (position != row.size) return;
    std::uint64_t equal = 0;
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < block_size; i += lanes) {
      equal |= bits_of(hn::Eq(load(block + i), hn::Set(df, value))) << i;
    }
    const std::size_t found = hwy::PopCount(equal);
    if (n >= found) {
      n -= found;
      return;
    }
    for (; n > 0; --n) equal &= equal - 1;
    position = first + static_cast<std::size_t>(std::countr_zero(equal));
  });
  return position;
}

std::size_t gather(Logits row, std::span<const Token> blocks, float low, float high, bool sparse,
                   float* values, Token* tokens) {
  // Up to this many of a block are copied one by one, always as many, so that no branch depends on
  // their number. The spare ones are overwritten by the next block's.
  constexpr std::size_t picked = 3;
  const bool picks = sparse && lanes < 16;  // With AVX-512, compacting a whole block is quicker.
  const auto is_wanted =
      [lows = hn::Set(df, low), highs = hn::Set(df, high)](Floats logits)
          TAULOOP_INLINE { return hn::And(hn::Ge(logits, lows), hn::Lt(logits, highs)); };
  const auto lane_numbers = hn::Iota(di, 0);
  std::size_t size = 0;
  for_blocks(
      row, no_logit, blocks.size(),
      [blocks](std::size_t i) TAULOOP_INLINE { return static_cast<std::size_t>(blocks[i]); },
      [&](const auto* block, std::size_t first) TAULOOP_INLINE {
        if (picks) {
          std::uint64_t reached = 0;
          TAULOOP_UNROLL
          for (std::size_t i = 0; i < block_size; i += lanes)
            reached |= bits_of(is_wanted(load(block + i))) << i;
          if (const std::size_t count = hwy::PopCount(reached); count <= picked) {
            TAULOOP_UNROLL
            for (std::size_t i = 0; i < picked; ++i, reached &= reached - 1) {
              const std::size_t place = hwy::Num0BitsBelowLS1Bit_Nonzero64(reached | 1ULL << 63);
              values[size + i] = load_one(block + place);
              tokens[size + i] = static_cast<Token>(first + place);
            }
            size += count;
            return;
          }
        }
        auto ids = hn::Add(lane_numbers, hn::Set(di, static_cast<Token>(first)));
        TAULOOP_UNROLL
        for (std::size_t i = 0; i < block_size; i += lanes) {
          const Floats logits = load(block + i);
          const Compactor keep(is_wanted(logits));
          keep.store(logits, df, values + size);
          keep.store(ids, di, tokens + size);
          size += keep.count();
          ids = hn::Add(ids, hn::Set(di, Token{lanes}));
        }
      });
  return size;
}

std::size_t reaching(std::span<const float> values, float threshold, Token* places) {
  auto ids = hn::Iota(di, 0);
  std::size_t size = 0;
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const Compactor keep(hn::Ge(load(values.data() + i), hn::Set(df, threshold)));
    keep.store(ids, di, places + size);
    size += keep.count();
    ids = hn::Add(ids, hn::Set(di, Token{lanes}));
  }
  return size;
}

float rank_bound(std::span<float> values, std::size_t count, float top) {
  constexpr std::size_t stride = interleaved * lanes;
  std::fill_n(values.data() + values.size(), stride, no_logit);

  // If `count` of the maxima of some groups reach a threshold, so do as many values.
  std::array<float, 512> folded;
  const std::size_t groups = (3 * count + block_size) / block_size * block_size;
  if (groups <= folded.size() && 2 * groups <= values.size()) {
    for (std::size_t group = 0; group < groups; group += lanes) {
      Floats highest = hn::Set(df, no_logit);
      for (std::size_t i = group; i < values.size(); i += groups)
        highest = hn::Max(highest, load(&values[i]));
      hn::StoreU(highest, df, &folded[group]);
    }
    values = std::span(folded).first(groups);
  }

  // Bisection within 32 logits of the top, which holds all of a model's likely tokens.
  float bound = no_logit;
  float guess = top - 16;
  for (float step = 8; step > 1.0F / 256; step /= 2) {
    auto sum = hn::Zero(di);
    for (std::size_t i = 0; i < values.size(); i += stride) {
      auto some = hn::Zero(di);
      TAULOOP_UNROLL
      for (std::size_t j = 0; j < stride; j += lanes)
        some = count_if(hn::Ge(load(values.data() + i + j), hn::Set(df, guess)), some);
      sum = hn::Add(sum, some);
    }
    const auto reached = total_of(sum);
    // Written without a branch, which would be a coin's toss.
    const std::array bounds{bound, guess};
    bound = bounds[reached >= count];
    guess += step * static_cast<float>(2 * static_cast<int>(reached >= count) - 1);
    if (reached >= count && reached - count <= count / 8) break;
  }
  return bound;
}

void count_greater(std::span<const float> values, std::int32_t* out) {
  for (std::size_t first = 0; first < values.size(); first += interleaved * lanes) {
    Group own;
    Counts counts[interleaved];
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < interleaved; ++i) {
      own[i] = load(values.data() + first + i * lanes);
      counts[i] = hn::Zero(di);
    }
    for (const float other : values) {
      TAULOOP_UNROLL
      for (std::size_t i = 0; i < interleaved; ++i)
        counts[i] = count_if(hn::Gt(hn::Set(df, other), own[i]), counts[i]);
    }
    TAULOOP_UNROLL
    for (std::size_t i = 0; i < interleaved; ++i)
      hn::StoreU(counts[i], di, out + first + i * lanes);
  }
}

std::size_t trim(float* values, Token* tokens, std::size_t size, Key edge) {
  const Floats threshold = hn::Set(df, logit_of(edge));
  const auto beyond = hn::Set(di, token_of(edge) + 1);
  std::fill_n(values + size, lanes, no_logit);
  std::fill_n(tokens + size, lanes, 0);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < size; i += lanes) {
    const Floats logits = hn::LoadU(df, values + i);
    const auto indices = hn::LoadU(di, tokens + i);
    const auto tie =
        hn::And(hn::Eq(logits, threshold), hn::RebindMask(df, hn::Lt(indices, beyond)));
    const Compactor keep(hn::Or(hn::Gt(logits, threshold), tie));
    keep.store(logits, df, values + kept);
    keep.store(indices, di, tokens + kept);
    kept += keep.count();
  }
  return kept;
}

Split split(std::span<const float> values, float pivot, float* above, float* below) {
  const Floats pivots = hn::Set(df, pivot);
  Split sizes{0, 0};
  const auto place = [&](Floats vector) TAULOOP_INLINE {
    const Compactor higher(hn::Gt(vector, pivots));
    const Compactor lower(hn::Lt(vector, pivots));
    higher.store(vector, df, above + sizes.above);
    lower.store(vector, df, below + sizes.below);
    sizes.above += higher.count();
    sizes.below += lower.count();
  };
  std::size_t i = 0;
  for (; i + lanes <= values.size(); i += lanes) place(hn::LoadU(df, values.data() + i));
  if (i < values.size()) {
    place(hn::IfThenElse(hn::FirstN(df, values.size() - i), hn::LoadU(df, values.data() + i),
                         pivots));
  }
  return sizes;
}

}  // namespace tauloop::internal::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauloop::internal::kernels {

HWY_EXPORT(scan);
HWY_EXPORT(widen);
HWY_EXPORT(sum_mass);
HWY_EXPORT(sum_terms);
HWY_EXPORT(sum_and_store_mass);
HWY_EXPORT(sum_mass_and_gaps);
HWY_EXPORT(sum_stored_mass);
HWY_EXPORT(estimate_mass_under);
HWY_EXPORT(write_masses);
HWY_EXPORT(lowest);
HWY_EXPORT(count_allowed);
HWY_EXPORT(find_nth);
HWY_EXPORT(gather);
HWY_EXPORT(rank_bound);
HWY_EXPORT(count_greater);
HWY_EXPORT(reaching);
HWY_EXPORT(trim);
HWY_EXPORT(split);

Scan scan(Logits row, float* block_maxima) { return HWY_DYNAMIC_DISPATCH(scan)(row, block_maxima); }

void widen(Logits row, Mask mask, float* out) { HWY_DYNAMIC_DISPATCH(widen)(row, mask, out); }

Mass sum_mass(Logits row, float top, float scale, Mass* chunk_sums) {
  return HWY_DYNAMIC_DISPATCH(sum_mass)(row, top, scale, chunk_sums);
}

Mass sum_and_store_mass(Logits row, float top, float scale, Mass* chunk_sums, float* masses) {
  return HWY_DYNAMIC_DISPATCH(sum_and_store_mass)(row, top, scale, chunk_sums, masses);
}

MassAndGaps sum_mass_and_gaps(Logits row, float top, float scale, Mass* chunk_sums) {
  return HWY_DYNAMIC_DISPATCH(sum_mass_and_gaps)(row, top, scale, chunk_sums);
}

PrefixSum sum_stored_mass(Logits row, const float* masses, Key edge, Mass* chunk_sums) {
  return HWY_DYNAMIC_DISPATCH(sum_stored_mass)(row, masses, edge, chunk_sums);
}

float estimate_mass_under(std::span<const float> masses, float limit) {
  return HWY_DYNAMIC_DISPATCH(estimate_mass_under)(masses, limit);
}

Mass sum_terms(Term term, Logits row, float top, float scale) {
  return HWY_DYNAMIC_DISPATCH(sum_terms)(term, row, top, scale);
}

void write_masses(Logits row, float top, float scale, float* out) {
  HWY_DYNAMIC_DISPATCH(write_masses)(row, top, scale, out);
}

float lowest(Logits row) { return HWY_DYNAMIC_DISPATCH(lowest)(row); }

std::size_t count_allowed(Logits row) { return HWY_DYNAMIC_DISPATCH(count_allowed)(row); }

std::size_t find_nth(Logits row, float value, std::size_t n) {
  return HWY_DYNAMIC_DISPATCH(find_nth)(row, value, n);
}

std::size_t gather(Logits row, std::span<const Token> blocks, float low, float high, bool sparse,
                   float* values, Token* tokens) {
  return HWY_DYNAMIC_DISPATCH(gather)(row, blocks, low, high, sparse, values, tokens);
}

std::size_t reaching(std::span<const float> values, float threshold, Token* places) {
  return HWY_DYNAMIC_DISPATCH(reaching)(values, threshold, places);
}

float rank_bound(std::span<float> values, std::size_t count, float top) {
  return HWY_DYNAMIC_DISPATCH(rank_bound)(values, count, top);
}

void count_greater(std::span<const float> values, std::int32_t* out) {
  HWY_DYNAMIC_DISPATCH(count_greater)(values, out);
}

std::size_t trim(float* values, Token* tokens, std::size_t size, Key edge) {
  return HWY_DYNAMIC_DISPATCH(trim)(values, tokens, size, edge);
}

Split split(std::span<const float> values, float pivot, float* above, float* below) {
  return HWY_DYNAMIC_DISPATCH(split)(values, pivot, above, below);
}

}  // namespace tauloop::internal::kernels
#endif
