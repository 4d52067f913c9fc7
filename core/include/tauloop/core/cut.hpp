#pragma once

#include <tauloop/core/numerics.hpp>

#include <cstdint>

namespace tauloop {

/// A truncation. Think of the tokens as sorted by logit, highest first, with ties in the order of
/// their ids: a cut keeps a prefix of that order, and this says where the prefix ends. A back end
/// finds that place without sorting the row.
struct Cut {
  enum class Kind : std::int32_t {
    none,
    rank,
    mass,
    gap,
    surprise,
    top_squared,
    eta,
    deviations,
    collision
  };

  Kind kind = Kind::none;
  double value = 0;
  std::int32_t at_least = 1;  ///< This many survivors stay, wherever the cut falls.

  TAULOOP_PORTABLE Cut keeping(int count) const { return {kind, value, count}; }

  /// Keeps exactly the first `count` tokens.
  TAULOOP_PORTABLE static Cut first(int count) { return {Kind::rank, static_cast<double>(count)}; }

  /// Keeps the shortest prefix whose probability reaches `share`, less one part in 2^22.
  TAULOOP_PORTABLE static Cut mass(double share) { return {Kind::mass, share}; }

  /// Keeps the tokens that are at most `bits` more surprising than the top one.
  TAULOOP_PORTABLE static Cut gap(double bits) { return {Kind::gap, bits}; }

  /// Keeps the tokens whose surprise is at most `bits`.
  TAULOOP_PORTABLE static Cut surprise(double bits) { return {Kind::surprise, bits}; }

  /// Keeps the tokens whose surprise is at most `bits` more than twice the top one's.
  TAULOOP_PORTABLE static Cut top_squared(double bits) { return {Kind::top_squared, bits}; }

  /// Keeps the tokens whose surprise is at most `bits`, or at most half that plus the entropy.
  TAULOOP_PORTABLE static Cut eta(double bits) { return {Kind::eta, bits}; }

  /// Keeps the tokens whose logit is at most `count` population deviations below the top one.
  TAULOOP_PORTABLE static Cut deviations(double count) { return {Kind::deviations, count}; }

  /// Keeps the tokens whose probability is at least the sum of all probabilities squared.
  TAULOOP_PORTABLE static Cut collision() { return {Kind::collision}; }
};

}  // namespace tauloop
