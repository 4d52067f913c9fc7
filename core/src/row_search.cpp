// Finds where a prefix of a Row reaches a count or a mass.
//
// Each search first guesses an edge that keeps a little too much, lists the tokens up to it, and
// then selects the exact place among those few. A guess decides only the speed: the list is
// checked, and if it falls short, a longer one is made.

#include "row.hpp"

#include <tauloop/internal/kernels.hpp>

#include <algorithm>
#include <cmath>

namespace tauloop::internal {
namespace {

/// The edge at a place that the Selector has found in this list.
Key edge_at_place(Selector::Place place, Row::List list) {
  return key_of(place.logit,
                list.tokens[kernels::find_nth(list.logits, place.logit, place.ties - 1)]);
}

/// In a smaller row, listing every token costs less than a sample would save.
constexpr std::size_t shortest_sampled_row = 4096;

/// A sampled tail's mass is aimed off by this factor, which is about three times its usual error.
constexpr double sampling_margin = 1.15;

/// In bits. A finer search would only follow the sample's noise.
constexpr double gap_precision = 1.0 / 16;

}  // namespace

/// A threshold that `count` logits are likely to reach, or -inf, from an evenly spaced sample.
float Row::sampled_bound(std::size_t count) {
  constexpr std::size_t size = 1024;
  std::array<float, size + kernels::slack> sample;
  for (std::size_t i = 0; i < size; ++i) sample[i] = logit(static_cast<Token>(i * size_ / size));
  // How many of the prefix's tokens the sample has is about Poisson. 2.5 deviations more than
  // expected fall short in under 1% of rows.
  const double expected = static_cast<double>(count * size) / static_cast<double>(size_);
  return kernels::rank_bound({sample.data(), size},
                             static_cast<std::size_t>(expected + 2.5 * std::sqrt(expected) + 2),
                             logit_of(top_));
}

/// An edge that keeps at least `count` tokens and not many more, or else `within`.
Key Row::edge_before_rank(std::size_t count, Key within) {
  if (list_edge_ != no_list && list_size_ >= count) return std::max(within, list_edge_);
  if (list_edge_ <= within) return within;  // Every token that is left has been listed.
  // With so many tokens, most blocks hold several, and the blocks' maxima are a poor guide.
  if (count > blocks_ / 2 && size_ > shortest_sampled_row) {
    const Key guess = std::max(within, key_of(sampled_bound(count), last_index));
    return list(guess).tokens.size() >= count ? guess : within;
  }
  if (count > blocks_) return within;
  // If `count` blocks reach a threshold, so do at least as many tokens.
  float bound = kernels::rank_bound({maxima_.data(), blocks_}, count, logit_of(top_));
  if (bound == -INFINITY) bound = selector_.by_count(maxima(), count).logit;
  return std::max(within, key_of(bound, last_index));
}

Key Row::rank_edge(std::size_t count, Key within) {
  const Key first = top();
  if (count == 1) return first;
  if (count >= size_) return within;
  Key edge = edge_before_rank(count, within);
  List listed = list(edge);
  // The Selector ranks one block in a single step. A list that is somewhat longer is quicker to
  // shorten by bisection than by a round of quickselect.
  constexpr std::size_t longest_bisected = 1024;
  if (listed.tokens.size() > std::max(kernels::block_size, count + count / 4) &&
      listed.tokens.size() <= longest_bisected) {
    const float bound =
        kernels::rank_bound({list_logits_.data(), list_size_}, count, logit_of(first));
    edge = std::max(edge, key_of(bound, last_index));
    listed = list(edge);
  }
  if (listed.tokens.size() <= count) return edge;
  return edge_at_place(selector_.by_count(listed.logits, count), listed);
}

/// About how far below the top, in bits, the tokens begin that have `tail_mass` between them.
double Row::gap_leaving(double tail_mass) const {
  double gap = 16;
  for (double step = 8; step >= gap_precision; step /= 2) {
    const auto limit = static_cast<float>(numerics::exp2(mass_bits - gap));
    gap += kernels::estimate_mass_under({masses_.data(), size_}, limit) > tail_mass ? step : -step;
  }
  return gap;
}

/// For a prefix of thousands of tokens, as top-p 0.999 keeps. It lists only a band of logits around
/// the likely edge, and sums the stored masses above the band. Gives nothing if the edge turns out
/// to lie elsewhere. The band ends at `below`.
std::optional<Key> Row::wide_mass_edge(Mass target, Mass total, double temperature, Key below) {
  const auto tail = static_cast<double>(total - target);
  const float highest = logit_of(top_);
  const Key above = edge_at_gap(gap_leaving(tail * sampling_margin), highest, temperature);
  if (above <= below || token_of(above) != last_index) return std::nullopt;
  const Sums& head = sums_from_masses(above);
  if (head.total >= target) return std::nullopt;

  list_edge_ = no_list;  // The band takes the list's place.
  const std::size_t size = kernels::gather(view_, blocks_reaching(logit_of(below)), logit_of(below),
                                           std::nextafter(logit_of(above), -INFINITY), false,
                                           list_logits_.data(), list_tokens_.data());
  const List band{{list_logits_.data(), size}, {list_tokens_.data(), size}};
  const Mass band_mass = kernels::sum_mass(band.logits, highest, masses_scale_, nullptr);
  if (head.total + band_mass < target) return std::nullopt;
  const Key edge = edge_at_place(
      selector_.by_mass(band.logits, target - head.total, band_mass, highest, masses_scale_), band);

  // The draw comes next. Its sums are the head's, and those of the band's tokens that are kept.
  Sums& kept = sums_[(sums_made_ - 1) % sums_.size()];
  const std::size_t added = kernels::trim(list_logits_.data(), list_tokens_.data(), size, edge);
  for (const Token token : band.tokens.first(added)) {
    const auto id = static_cast<std::size_t>(token);
    kept.chunks[id / kernels::chunk_size] += nearest_whole(masses_[id]);
    kept.total += nearest_whole(masses_[id]);
  }
  kept.edge = edge;
  kept.unlisted_count = kept.unlisted_count.value_or(0) + added;
  return edge;
}

Key Row::mass_edge(Mass target, Mass total, double temperature, Key within) {
  const Key first = top();
  const float highest = logit_of(first);
  const float scale = scale_of(temperature);
  if (target <= mass_of(highest, highest, scale)) return first;

  // In a language model's row, the mass beyond a gap halves about every 2.5 bits. `tail_bits` is
  // log2 of the mass that the cut drops, in units of the top token's.
  constexpr double bits_a_halving = 2.5;
  const double tail_bits = top_surprise(total - target + 1);
  double gap = std::max(2.0, 5 - tail_bits);
  const bool can_sample = scale == masses_scale_ && within == uncut && list_edge_ == no_list &&
                          size_ > shortest_sampled_row;
  if (can_sample) {
    const double sampled_gap =
        gap_leaving(static_cast<double>(total - target) / sampling_margin) + gap_precision;
    const Key guess = edge_at_gap(sampled_gap, highest, temperature);
    // In a nearly flat row, any band would hold most of the tokens.
    const bool has_tail = sampled_gap > 1;
    if (has_tail && blocks_reaching(logit_of(guess)).size() > blocks_ * 15 / 16) {
      if (const std::optional<Key> edge = wide_mass_edge(target, total, temperature, guess))
        return *edge;
    }
    gap = sampled_gap;
  }
  for (;;) {
    const bool guess = list_edge_ > within && gap < -lowest_exponent;
    const Key edge = guess ? std::max(within, edge_at_gap(gap, highest, temperature)) : within;
    const List listed = list(edge);
    const Mass listed_mass = mass(edge, scale);
    if (listed_mass >= target) {
      return edge_at_place(selector_.by_mass(listed.logits, target, listed_mass, highest, scale),
                           listed);
    }
    if (edge == within) return within;
    gap += 1 + bits_a_halving * (top_surprise(total - listed_mass) - tail_bits);
  }
}

}  // namespace tauloop::internal
