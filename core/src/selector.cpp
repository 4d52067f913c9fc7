#include "selector.hpp"

#include <tauloop/internal/kernels.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace tauloop::internal {
namespace {

/// So many are quicker to rank all at once, without a branch, than to split again.
constexpr std::size_t few = kernels::block_size;
using Few = std::array<float, few>;

struct Counts {
  static Mass of(float /*logit*/) { return 1; }
  static Mass of(std::span<const float> logits) { return logits.size(); }
  static void of_each(const Few& /*logits*/, Few& weights) { weights.fill(1); }
};

struct Masses {
  float top;
  float scale;

  Mass of(float logit) const { return mass_of(logit, top, scale); }
  Mass of(std::span<const float> logits) const {
    return kernels::sum_mass(logits, top, scale, nullptr);
  }
  void of_each(const Few& logits, Few& weights) const {
    kernels::write_masses(std::span<const float>(logits), top, scale, weights.data());
  }
};

/// A few logits in order. Each run of equal ones stands once, at the rank of its first.
struct Ranked {
  template <class Weights>
  Ranked(std::span<const float> unsorted, const Weights& weigh) : size(unsorted.size()) {
    std::array<std::int32_t, few> ranks;
    kernels::count_greater(unsorted, ranks.data());
    logits.fill(unsorted[0]);
    for (std::size_t i = 0; i < size; ++i) {
      logits[static_cast<std::size_t>(ranks[i])] = unsorted[i];
      starts |= std::uint64_t{1} << ranks[i];
    }
    weigh.of_each(logits, weights);
  }

  /// The rank at which the run that holds this one starts.
  std::size_t run_of(std::size_t rank) const {
    return rank - static_cast<std::size_t>(std::countl_zero(starts << (few - 1 - rank)));
  }

  Selector::Place place_of(Mass target, Counts /*weigh*/) const {
    const std::size_t run = run_of(target - 1);
    return {logits[run], target - run};
  }

  Selector::Place place_of(Mass target, Masses /*weigh*/) const {
    for (std::uint64_t left = starts;;) {
      const auto rank = static_cast<std::size_t>(std::countr_zero(left));
      left &= left - 1;
      const std::size_t ties =
          std::min(size, static_cast<std::size_t>(std::countr_zero(left))) - rank;
      const Mass each = nearest_whole(weights[rank]);
      if (each * ties >= target) return {logits[rank], ties == 1 ? 1 : (target - 1) / each + 1};
      target -= each * ties;
    }
  }

  std::size_t size;
  std::uint64_t starts = 0;  ///< A bit for each rank at which a run starts.
  Few logits;
  Few weights;
};

/// Guesses the answer from a random sample. `spare` is the weight beyond the answer. It is counted
/// off from the lowest logits up, because a sample usually misses the few heavy tokens at the top.
/// The guess is then moved a little toward the middle, so that the answer is likely to lie in the
/// smaller part of the split. The pivots decide only how long the search takes.
template <class Weights>
float choose_pivot(std::span<const float> logits, Mass spare, const Weights& weigh,
                   std::uint64_t& random) {
  Few sample;
  // Ranking a sample takes quadratic time, so only a long list repays a large one.
  const std::size_t size = logits.size() > 1000 ? few : 16;
  for (std::size_t i = 0; i < size; ++i) {
    random = random * 6364136223846793005ULL + 1442695040888963407ULL;  // Knuth's LCG.
    sample[i] = logits[(random >> 32) * logits.size() >> 32];
  }
  const Ranked ranked({sample.data(), size}, weigh);

  auto left =
      static_cast<float>(spare) * static_cast<float>(size) / static_cast<float>(logits.size());
  std::size_t rank = size - 1;
  while (rank > 0 && (left -= ranked.weights[ranked.run_of(rank)]) > 0) --rank;
  const std::size_t lean = 1 + size / 32;
  return ranked.logits[ranked.run_of(rank < size / 2 ? rank + lean : rank - lean)];
}

}  // namespace

template <class Weights>
Selector::Place Selector::select(std::span<const float> logits, Mass target, Mass total,
                                 const Weights& weigh) {
  // Invariant: the answer lies among `logits`, `total` is their weight, and `target` counts from
  // the highest of them.
  for (std::uint64_t random = logits.size(); logits.size() > few;) {
    const float pivot = choose_pivot(logits, total - target, weigh, random);
    const auto [above, below] = kernels::split(logits, pivot, first_.data(), second_.data());
    const std::span<const float> highs(first_.data(), above);
    const std::span<const float> lows(second_.data(), below);
    const Mass each = weigh.of(pivot);
    const Mass tied = each * (logits.size() - above - below);
    const Mass higher = above <= below ? weigh.of(highs) : total - tied - weigh.of(lows);
    if (higher >= target) {
      logits = highs;
      total = higher;
    } else if (higher + tied >= target) {
      return {pivot, (target - higher - 1) / each + 1};
    } else {
      logits = lows;
      target -= higher + tied;
      total -= higher + tied;
    }
  }
  return Ranked(logits, weigh).place_of(target, weigh);
}

Selector::Place Selector::by_count(std::span<const float> logits, std::size_t count) {
  return select(logits, count, logits.size(), Counts{});
}

Selector::Place Selector::by_mass(std::span<const float> logits, Mass mass, Mass total, float top,
                                  float scale) {
  return select(logits, mass, total, Masses{top, scale});
}

}  // namespace tauloop::internal
