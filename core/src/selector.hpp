#pragma once

#include "buffer.hpp"

#include <tauloop/internal/mass.hpp>

#include <cstddef>
#include <span>

namespace tauloop::internal {

/// Finds where a prefix of unsorted logits, largest first, reaches a count or a mass. It is
/// quickselect with a three-way split, so ties cost nothing, in expected linear time.
class Selector {
 public:
  /// The prefix holds every logit above `logit`, and `ties` of those that equal it.
  struct Place {
    float logit;
    std::size_t ties;
  };

  explicit Selector(std::size_t capacity) : first_(capacity), second_(capacity) {}

  /// `logits` needs the kernels' slack, and must hold the count or the mass that is asked for.
  /// `total` is all the mass that it holds.
  Place by_count(std::span<const float> logits, std::size_t count);
  Place by_mass(std::span<const float> logits, Mass mass, Mass total, float top, float scale);

 private:
  template <class Weights>
  Place select(std::span<const float> logits, Mass target, Mass total, const Weights& weigh);

  Buffer<float> first_;
  Buffer<float> second_;
};

}  // namespace tauloop::internal
