#include "row.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/kernels.hpp>

#include <algorithm>
#include <cmath>

namespace tauloop::internal {
namespace {

using kernels::block_size;
using kernels::chunk_size;

/// Stricter than any edge, so no prefix is taken to be listed.
constexpr Key nothing = ~Key{0};

std::size_t blocks_in(std::size_t size) { return (size + block_size - 1) / block_size; }

Logits piece(Logits row, std::size_t first, std::size_t size) {
  return row.slice(first, std::min(size, row.size - first));
}

/// Advances `index` while `point` lies beyond `mass(index)`, taking off what it passes.
template <class MassAt>
std::size_t walk(std::size_t index, std::size_t stride, Mass& point, MassAt mass) {
  for (Mass here = mass(index); point >= here; here = mass(index)) {
    point -= here;
    index += stride;
  }
  return index;
}

}  // namespace

Row::Row(std::size_t size, Selector& selector)
    : size_(size),
      blocks_(blocks_in(size)),
      selector_(selector),
      copy_(size),
      maxima_(blocks_),

      reached_blocks_(blocks_),
      list_logits_(size),
      list_tokens_(size),
      sums_{Sums(size), Sums(size), Sums(size)} {
  std::fill_n(maxima_.data() + blocks_, kernels::slack, -INFINITY);
}

void Row::load(Logits logits, Mask mask) {
  view_ = logits.slice(0, size_);
  if (!mask.empty()) {
    kernels::widen(view_, mask, copy_.data());
    own();
  }
  if (!index()) {
    kernels::widen(view_, {}, copy_.data());
    own();
    const std::span<float> row(copy_.data(), size_);
    if (std::ranges::any_of(row, [](float logit) { return std::isnan(logit); })) {
      throw RowError(RowStatus::nan_logit);
    }
    if (std::ranges::find(row, INFINITY) != row.end()) {
      for (float& logit : row) logit = logit == INFINITY ? 0 : -INFINITY;
    }
  }
  top();
}

void Row::own() {
  view_ = std::span(copy_.data(), size_);
  indexed_ = false;
}

void Row::assign(Row& source, Key edge) {
  if (edge != uncut) return assign(source.list(edge));
  kernels::widen(source.view_, {}, copy_.data());
  own();
}

void Row::assign(List list) {
  if (list.tokens.size() == size_) {
    std::ranges::copy(list.logits, copy_.data());
  } else {
    std::fill_n(copy_.data(), size_, -INFINITY);
    for (std::size_t i = 0; i < list.tokens.size(); ++i)
      copy_[static_cast<std::size_t>(list.tokens[i])] = list.logits[i];
  }
  own();
}

void Row::assign(std::span<const Candidate> candidates) {
  std::fill_n(copy_.data(), size_, -INFINITY);
  for (const auto [token, logit] : candidates) set(token, logit);
  own();
}

void Row::set(Token token, float logit) {
  copy_[static_cast<std::size_t>(token)] = logit;
  indexed_ = false;
}

std::span<float> Row::edit() {
  indexed_ = false;
  return {copy_.data(), size_};
}

bool Row::index() {
  const auto [highest, maybe_nan] = kernels::scan(view_, maxima_.data());
  const std::size_t first =
      kernels::find_nth(std::span(maxima_.data(), blocks_in(blocks_) * block_size), highest, 0) *
      block_size;
  const std::size_t token =
      first < size_ ? first + kernels::find_nth(piece(view_, first, block_size), highest, 0) : 0;
  top_ = key_of(highest, static_cast<Token>(token));
  list_edge_ = nothing;
  sums_made_ = 0;
  indexed_ = true;
  return !maybe_nan && highest != INFINITY;
}

Key Row::top() {
  if (!indexed_) index();
  if (top_ < uncut) throw RowError(RowStatus::no_allowed_token);
  return top_;
}

bool Row::offers_choice() {
  const std::size_t first = static_cast<std::size_t>(token_of(top())) / block_size * block_size;
  return kernels::count_allowed(piece(view_, first, block_size)) > 1 ||
         kernels::count_allowed(maxima()) > 1;
}

Row::List Row::list(Key edge) {
  top();
  if (edge < list_edge_) {
    const float threshold = logit_of(edge);
    const std::size_t reached = kernels::reaching(maxima(), threshold, reached_blocks_.data());
    list_size_ = kernels::gather(view_, {reached_blocks_.data(), reached}, threshold,
                                 reached < blocks_ / 2, list_logits_.data(), list_tokens_.data());
    list_edge_ = edge & ~Key{last_index};
  }
  if (edge > list_edge_) {
    list_size_ = kernels::trim(list_logits_.data(), list_tokens_.data(), list_size_, edge);
    list_edge_ = edge;
  }
  return {{list_logits_.data(), list_size_}, {list_tokens_.data(), list_size_}};
}

std::size_t Row::count(Key edge) {
  return edge == uncut ? kernels::count_allowed(view_) : list(edge).tokens.size();
}

const Row::Sums& Row::sums(Key edge, float scale) {
  const float highest = logit_of(top());
  for (const Sums& known : std::span(sums_).first(std::min(sums_made_, sums_.size()))) {
    if (known.edge == edge && known.scale == scale) return known;
  }
  if (edge != uncut && list(edge).tokens.size() == size_) return sums(uncut, scale);
  Sums& fresh = sums_[sums_made_++ % sums_.size()];
  fresh.edge = edge;
  fresh.scale = scale;
  const Logits logits = logits_to(edge);
  fresh.total = kernels::sum_mass(logits, highest, scale, fresh.chunks.data());
  return fresh;
}

Mass Row::sum(Term term, Key edge, float scale) {
  return kernels::sum_terms(term, logits_to(edge), logit_of(top()), scale);
}

Extent Row::extent(Key edge) {
  return {static_cast<std::uint32_t>(count(edge)),
          logit_of(top()) - kernels::lowest(logits_to(edge))};
}

Key Row::edge_of(Selector::Place place, List list) const {
  return key_of(place.logit,
                list.tokens[kernels::find_nth(list.logits, place.logit, place.ties - 1)]);
}

float Row::sampled_bound(std::size_t count) {
  constexpr std::size_t size = 1024;
  std::array<float, size + kernels::slack> sample;
  for (std::size_t i = 0; i < size; ++i) sample[i] = logit(static_cast<Token>(i * size_ / size));
  const double expected = static_cast<double>(count * size) / static_cast<double>(size_);
  return kernels::rank_bound({sample.data(), size},
                             static_cast<std::size_t>(expected + 2.5 * std::sqrt(expected) + 2),
                             logit_of(top_));
}

Key Row::rank_edge(std::size_t count, Key within) {
  const Key first = top();
  if (count == 1) return first;
  if (count >= size_) return within;
  Key edge = within;
  if (list_edge_ != nothing && list_size_ >= count) {
    edge = std::max(within, list_edge_);
  } else if (count > blocks_ / 2 && size_ > 4096 && list_edge_ > within) {
    const Key guess = std::max(within, key_of(sampled_bound(count), last_index));
    if (list(guess).tokens.size() >= count) edge = guess;
  } else if (count <= blocks_ && list_edge_ > within) {
    // If `count` blocks reach a threshold, so do as many tokens.
    float bound = kernels::rank_bound({maxima_.data(), blocks_}, count, logit_of(first));
    if (bound == -INFINITY) bound = selector_.by_count(maxima(), count).logit;
    edge = std::max(within, key_of(bound, last_index));
  }
  List listed = list(edge);
  if (listed.tokens.size() > std::max(block_size, count + count / 4) &&
      listed.tokens.size() <= 1024) {
    const float bound =
        kernels::rank_bound({list_logits_.data(), list_size_}, count, logit_of(first));
    listed = list(edge = std::max(edge, key_of(bound, last_index)));
  }
  if (listed.tokens.size() <= count) return edge;
  return edge_of(selector_.by_count(listed.logits, count), listed);
}

Key Row::mass_edge(Mass target, Mass total, double temperature, Key within) {
  const Key first = top();
  const float highest = logit_of(first);
  const float scale = scale_of(temperature);
  if (target <= mass_of(highest, highest, scale)) return first;

  // Gather ever deeper until the list holds the target. The guesses decide only the speed: in a
  // language model's row, the mass beyond a gap halves about every 2.5 bits.
  const double spare_bits = top_surprise(total - target + 1);
  double gap = std::max(2.0, 5 - spare_bits);
  for (;;) {
    const bool guess = list_edge_ > within && gap < -lowest_exponent;
    const Key edge = guess ? std::max(within, edge_at_gap(gap, highest, temperature)) : within;
    const Mass listed_mass = mass(edge, scale);
    if (listed_mass >= target) {
      const List listed = list(edge);
      return edge_of(selector_.by_mass(listed.logits, target, listed_mass, highest, scale), listed);
    }
    if (edge == within) return within;
    gap += 1 + 2.5 * (top_surprise(total - listed_mass) - spare_bits);
  }
}

Token Row::draw(Key edge, float scale, std::uint64_t random_bits) {
  if (edge == top()) return token_of(edge);
  const float highest = logit_of(top_);
  const Sums& summed = sums(edge, scale);
  const Logits logits = logits_to(edge);
  Mass point = scale_bits(random_bits, summed.total);
  std::size_t position =
      walk(0, chunk_size, point, [&](std::size_t i) { return summed.chunks[i / chunk_size]; });
  if (logits.size - position > block_size) {
    position = walk(position, block_size, point, [&](std::size_t i) {
      return kernels::sum_mass(piece(logits, i, block_size), highest, scale, nullptr);
    });
  }
  std::array<float, block_size> masses;
  kernels::scaled_masses(piece(logits, position, block_size), highest, scale, 1, masses.data());
  position += walk(0, 1, point, [&](std::size_t i) { return nearest_whole(masses[i]); });
  return edge == uncut ? static_cast<Token>(position) : list_tokens_[position];
}

}  // namespace tauloop::internal
