// Finds where a prefix of a Row reaches a count or a mass.
//
// Each search first guesses an edge that keeps a little too much, lists the tokens up to it, and
// then selects the exact place among those few. A guess decides only the speed: the list is
// checked, and if it falls short, a longer one is made.
//
// A *wide* prefix, of many thousands of tokens, is too slow to list. Its search guesses two edges,
// and lists only the *band* of tokens between them. The *head*, which is all that lies above the
// band, is counted and summed from the stored masses.

#include "row.hpp"

#include <tauloop/internal/kernels.hpp>

#include <algorithm>
#include <array>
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

/// Evenly spaced logits of a row, from which the logit at a rank can be guessed.
class RankSample {
 public:
  static constexpr std::size_t size = 1024;

  explicit RankSample(Logits row) : row_size_(static_cast<double>(row.size)) {
    for (std::size_t i = 0; i < size; ++i)
      logits_[i] = load_logit(row.data, row.dtype, i * row.size / size);
  }

  /// An edge that very likely keeps at least `count` tokens of the row.
  Key edge_past(std::size_t count, Selector& selector) const {
    return edge_near(count, 1, selector);
  }

  /// An edge that very likely keeps fewer.
  Key edge_short_of(std::size_t count, Selector& selector) const {
    return edge_near(count, -1, selector);
  }

 private:
  Key edge_near(std::size_t count, int side, Selector& selector) const {
    // The sample holds a binomial number of the first `count` tokens. A margin of 2.5 standard
    // deviations is enough in over 99% of rows.
    const double share = static_cast<double>(count) / row_size_;
    const double rank = size * share + side * (2.5 * std::sqrt(size * share * (1 - share)) + 2);
    if (rank > size) return uncut;
    const float logit = selector.by_count({logits_.data(), size}, rank_target(rank)).logit;
    return std::max(uncut, key_of(logit, last_index));
  }

  double row_size_;
  std::array<float, size + kernels::slack> logits_;
};

}  // namespace

/// An edge that keeps at least `count` tokens and not many more, or else `within`.
Key Row::edge_past_rank(std::size_t count, Key within) {
  if (list_edge_ != no_list && list_size_ >= count) return std::max(within, list_edge_);
  if (list_edge_ <= within) return within;  // Every token that is left has been listed.
  // With so many tokens, most blocks hold several, and the blocks' maxima are a poor guide.
  if (count > blocks_ / 2 && size_ > shortest_sampled_row) {
    const Key guess = std::max(within, RankSample(view_).edge_past(count, selector_));
    return list(guess).tokens.size() >= count ? guess : within;
  }
  if (count > blocks_) return within;
  // If `count` blocks reach a threshold, so do at least as many tokens.
  float bound = kernels::rank_bound({maxima_.data(), blocks_}, count, logit_of(top_));
  if (bound == -INFINITY) bound = selector_.by_count(maxima(), count).logit;
  return std::max(within, key_of(bound, last_index));
}

/// Lists the tokens that `below` keeps and `above` does not. Both keep all of a logit's ties.
Row::List Row::list_band(Key above, Key below) {
  list_edge_ = no_list;  // The band takes the list's place.
  const std::size_t size =
      kernels::gather(view_, blocks_reaching(logit_of(below)), logit_of(below), logit_of(above),
                      false, list_logits_.data(), list_tokens_.data());
  return {{list_logits_.data(), size}, {list_tokens_.data(), size}};
}

/// Adds the band's tokens, up to `last`, to the head's sums, and returns their edge. The draw comes
/// next, and then finds its sums ready.
Key Row::extend_head(Sums& head, List band, Selector::Place last) {
  head.edge = edge_at_place(last, band);
  const std::size_t added =
      kernels::trim(list_logits_.data(), list_tokens_.data(), band.tokens.size(), head.edge);
  for (const Token token : band.tokens.first(added)) {
    const auto id = static_cast<std::size_t>(token);
    head.chunks[id / kernels::chunk_size] += nearest_whole(masses_[id]);
    head.total += nearest_whole(masses_[id]);
  }
  head.unlisted_count = head.unlisted_count.value_or(0) + added;
  return head.edge;
}

/// Gives nothing if the edge turns out to lie outside the band.
std::optional<Key> Row::wide_rank_edge(std::size_t count) {
  const RankSample sample(view_);
  const Key above = sample.edge_short_of(count, selector_);
  const Key below = sample.edge_past(count, selector_);
  if (above <= below) return std::nullopt;
  Sums& head = sums_from_masses(above);
  const std::size_t in_head = head.unlisted_count.value_or(0);
  if (in_head >= count) return std::nullopt;
  const List band = list_band(above, below);
  if (in_head + band.tokens.size() < count) return std::nullopt;
  return extend_head(head, band, selector_.by_count(band.logits, count - in_head));
}

Key Row::rough_rank_edge(std::size_t count, Key within) {
  const Key first = top();
  if (count == 1) return first;
  if (count >= size_) return within;
  const Key edge = edge_past_rank(count, within);
  // The Selector ranks one block in a single step. A list that is somewhat longer is quicker to
  // shorten by bisection than by a round of quickselect.
  constexpr std::size_t longest_bisected = 1024;
  const std::size_t listed = list(edge).tokens.size();
  if (listed <= std::max(kernels::block_size, count + count / 4) || listed > longest_bisected)
    return edge;
  const float bound = kernels::rank_bound({list_logits_.data(), listed}, count, logit_of(first));
  return std::max(edge, key_of(bound, last_index));
}

bool Row::is_wide(std::size_t count) const {
  // From about a quarter of the row, a band is quicker than a list.
  return size_ > shortest_sampled_row && count > size_ / 4 && count < size_;
}

Key Row::rank_edge(std::size_t count, Key within) {
  const Key first = top();
  if (count == 1) return first;
  if (count >= size_) return within;
  if (is_wide(count) && masses_scale_ != 0 && within == uncut) {
    if (const std::optional<Key> edge = wide_rank_edge(count)) return *edge;
  }
  const Key edge = rough_rank_edge(count, within);
  const List listed = list(edge);
  if (listed.tokens.size() <= count) return edge;
  return edge_at_place(selector_.by_count(listed.logits, count), listed);
}

/// About how far below the top, in bits, the tokens begin that have `tail_mass` between them.
double Row::gap_leaving(double tail_mass) const {
  // Bisection finds the whole number of bits. Within one bit, the tail falls almost linearly.
  double gap = 0;
  double tail_at_gap = 0x1p64;  // More than any row's mass.
  double tail_a_bit_further = 0;
  for (double step = 16; step >= 1; step /= 2) {
    const auto limit = static_cast<float>(numerics::exp2(mass_bits - gap - step));
    const double tail = kernels::estimate_mass_under({masses_.data(), size_}, limit);
    (tail > tail_mass ? tail_at_gap : tail_a_bit_further) = tail;
    gap += tail > tail_mass ? step : 0;
  }
  return gap + (tail_at_gap - tail_mass) / (tail_at_gap - tail_a_bit_further);
}

/// The band ends at `below`. Gives nothing if the edge turns out to lie outside it.
std::optional<Key> Row::wide_mass_edge(Mass target, Mass total, double temperature, Key below) {
  const auto tail = static_cast<double>(total - target);
  const float highest = logit_of(top_);
  const Key above = edge_at_gap(gap_leaving(tail * sampling_margin), highest, temperature);
  if (above <= below || token_of(above) != last_index) return std::nullopt;
  Sums& head = sums_from_masses(above);
  if (head.total >= target) return std::nullopt;
  const List band = list_band(above, below);
  const Mass band_mass = kernels::sum_mass(band.logits, highest, masses_scale_, nullptr);
  if (head.total + band_mass < target) return std::nullopt;
  return extend_head(
      head, band,
      selector_.by_mass(band.logits, target - head.total, band_mass, highest, masses_scale_));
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
    const double sampled_gap = gap_leaving(static_cast<double>(total - target) / sampling_margin);
    const Key guess = edge_at_gap(sampled_gap, highest, temperature);
    // In a nearly flat row, any band would hold most of the tokens.
    const bool has_tail = sampled_gap > 2;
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
