#include <tauloop/filters/typical.hpp>

#include <tauloop/internal/filter_parameters.hpp>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace tauloop {

namespace {

/// Probabilities are summed in these units, so that the order of a sum does not matter.
constexpr double unit = 0x1p60;

struct Band {
  Softmax softmax;
  double centre;  ///< The logit whose surprise is the entropy.

  bool nearer(Candidate a, Candidate b) const {
    return std::tuple(std::abs(a.logit - centre), b.logit, a.token) <
           std::tuple(std::abs(b.logit - centre), a.logit, b.token);
  }

  std::uint64_t mass_of(std::span<const Candidate> tokens) const {
    std::uint64_t mass = 0;
    for (const Candidate token : tokens)
      mass += static_cast<std::uint64_t>(unit * numerics::exp2(-softmax.surprise(token.logit)));
    return mass;
  }

  /// Moves the nearest tokens that hold `mass`, and at least `fewest`, to the front; returns how
  /// many.
  std::size_t select(std::span<Candidate> tokens, std::uint64_t mass, std::size_t fewest) const {
    std::size_t taken = 0;
    for (std::uint64_t held = 0; tokens.size() > 1;) {
      const std::size_t half = tokens.size() / 2;
      std::ranges::nth_element(tokens, tokens.begin() + static_cast<std::ptrdiff_t>(half),
                               [this](Candidate a, Candidate b) { return nearer(a, b); });
      const std::uint64_t with_half = held + mass_of(tokens.first(half));
      const bool enough = with_half >= mass && taken + half >= fewest;
      tokens = enough ? tokens.first(half) : tokens.subspan(half);
      if (enough) continue;
      held = with_half;
      taken += half;
    }
    return taken + 1;
  }
};

}  // namespace

Typical::Typical(double p, int min_keep)
    : p_(keep_setting(internal::parameters::typical_p, p)),
      min_keep_(static_cast<std::size_t>(std::max(1, min_keep))) {
  keep_unchecked_setting(static_cast<double>(min_keep_));
}

void Typical::apply(Candidates& candidates) const {
  if (p_ == 1) return;
  const Softmax softmax = candidates.survivor_softmax();
  const double entropy = candidates.survivor_entropy_bits();
  const Band band{softmax, softmax.logit_at(entropy)};
  const auto mass = static_cast<std::uint64_t>(unit * p_ * (1 - 0x1p-22));
  // A band that reaches the top token is a prefix, which can be listed without reading the rest.
  for (double bits = 2 * entropy - softmax.top_surprise + 0.5;; bits += 2) {
    const bool all = bits > softmax.top_surprise + 44;
    const std::span<Candidate> near = candidates.survivors(all ? -DBL_MAX : softmax.logit_at(bits));
    if (all || (near.size() >= min_keep_ && band.mass_of(near) >= mass))
      return candidates.keep_only(near.first(band.select(near, mass, min_keep_)));
  }
}

}  // namespace tauloop
