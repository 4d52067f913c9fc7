#pragma once

// The SIMD passes over a row. Each is compiled once per instruction set and chosen at run time.

#include <tauloop/core/logits.hpp>
#include <tauloop/internal/mass.hpp>
#include <tauloop/internal/order.hpp>

#include <cstddef>
#include <span>

namespace tauloop::internal::kernels {

/// A row is indexed by the maximum of each block of this many logits.
inline constexpr std::size_t block_size = 64;

/// Masses are summed in chunks of this many logits, the most that 32-bit limbs can hold.
inline constexpr std::size_t chunk_size = 512;

/// Compacting kernels store whole vectors, so their outputs need this much room to spare.
inline constexpr std::size_t slack = block_size;

struct Scan {
  float top;
  bool maybe_nan;      ///< Always set by a NaN; also by infinities or huge values of both signs.
  std::size_t finite;  ///< At least this many of the first logits are finite.
};

/// Finds the maximum, and stores that of each block.
Scan scan(Logits row, float* block_maxima);

/// Converts to fp32, with masked tokens at -inf. `out` is written in whole blocks.
void widen(Logits row, Mask mask, float* out);

/// The total mass. `chunk_sums`, unless null, receives that of each chunk.
Mass sum_mass(Logits row, float top, float scale, Mass* chunk_sums);

/// Does the same, and also writes each logit's unrounded mass to `masses`, in whole blocks.
Mass sum_and_store_mass(Logits row, float top, float scale, Mass* chunk_sums, float* masses);

struct MassAndGaps {
  Mass mass;
  Mass mass_times_gap;
};

/// Both sums that an entropy needs, for the price of one exponential.
MassAndGaps sum_mass_and_gaps(Logits row, float top, float scale, Mass* chunk_sums);

struct PrefixSum {
  Mass mass;
  std::size_t count;
};

/// Sums the stored `masses` of the tokens up to `edge`, as `sum_mass` would sum their logits.
PrefixSum sum_stored_mass(Logits row, const float* masses, Key edge, Mass* chunk_sums);

/// Estimates, from a sample of the stored masses, the sum of those that are under `limit`.
float estimate_mass_under(std::span<const float> masses, float limit);

/// The total of any term.
Mass sum_terms(Term term, Logits row, float top, float scale);

/// Writes each logit's unrounded mass, in whole blocks.
void write_masses(Logits row, float top, float scale, float* out);

/// The lowest logit above -inf.
float lowest(Logits row);

/// The number of logits above -inf.
std::size_t count_allowed(Logits row);

/// The position of the (n + 1)-th logit that equals `value`, which must exist.
std::size_t find_nth(Logits row, float value, std::size_t n);

/// Copies the logits that are at least `low` and under `high`, from the listed blocks, with their
/// indices. `sparse` says that most blocks will give only one or two.
std::size_t gather(Logits row, std::span<const Token> blocks, float low, float high, bool sparse,
                   float* values, Token* tokens);

/// The places of the values at or above `threshold`. Their slack must hold -inf.
std::size_t reaching(std::span<const float> values, float threshold, Token* places);

/// A threshold that `count` of the values reach, and not many more; or -inf, if they lie far below
/// `top`. It writes in their slack.
float rank_bound(std::span<float> values, std::size_t count, float top);

/// For each value, how many are greater. It takes quadratic time, and works in whole blocks.
void count_greater(std::span<const float> values, std::int32_t* out);

/// Drops the entries of a gathered list that are beyond `edge`, and returns how many are left.
std::size_t trim(float* values, Token* tokens, std::size_t size, Key edge);

struct Split {
  std::size_t above;
  std::size_t below;
};

/// Copies the values above and below `pivot`. The input needs slack too, and may be an output.
Split split(std::span<const float> values, float pivot, float* above, float* below);

}  // namespace tauloop::internal::kernels
