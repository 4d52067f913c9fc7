// A Row's contents, its caches and its draw. row_search.cpp finds where a cut falls.

#include "row.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/kernels.hpp>

#include <algorithm>
#include <cmath>

namespace tauloop::internal {
namespace {

using kernels::block_size;
using kernels::chunk_size;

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
      masses_(size),
      sums_{Sums(size), Sums(size), Sums(size)} {
  std::fill_n(maxima_.data() + blocks_, kernels::slack, -INFINITY);
}

void Row::load(Logits logits, Mask mask) {
  view_ = logits.slice(0, size_);
  if (!mask.empty()) kernels::widen(logits.slice(0, size_), mask, edit().data());
  if (!index()) {
    const Logits source = view_;
    const std::span<float> row = edit();
    kernels::widen(source, {}, row.data());
    if (std::ranges::any_of(row, [](float logit) { return std::isnan(logit); }))
      throw RowError(RowStatus::nan_logit);
    // Tokens at +inf share the probability equally.
    if (std::ranges::find(row, INFINITY) != row.end()) {
      for (float& logit : row) logit = logit == INFINITY ? 0 : -INFINITY;
    }
  }
  top();
}

std::span<float> Row::edit() {
  const std::span<float> logits(copy_.data(), size_);
  view_ = logits;
  indexed_ = false;
  return logits;
}

std::span<float> Row::clear() {
  const bool knows_contents = indexed_ && view_.data == copy_.data();
  if (knows_contents && list_edge_ == uncut + 1) {
    for (const Token token : std::span(list_tokens_.data(), list_size_))
      copy_[static_cast<std::size_t>(token)] = -INFINITY;
  } else if (knows_contents) {
    // The index shows which blocks hold anything. After a few tokens, that is only a few blocks.
    for (const Token block : blocks_reaching(-FLT_MAX))
      std::fill_n(copy_.data() + static_cast<std::size_t>(block) * block_size, block_size,
                  -INFINITY);
  } else {
    std::fill_n(copy_.data(), size_, -INFINITY);
  }
  return edit();
}

void Row::assign(Row& source, Key edge) {
  if (edge != uncut) return assign(source.list(edge));
  const Logits logits = source.view_;
  kernels::widen(logits, {}, edit().data());
}

void Row::assign(List list) {
  assign_entries(list.tokens.size(), [list](std::size_t i) {
    return Candidate{list.tokens[i], list.logits[i]};
  });
}

void Row::assign(std::span<const Candidate> candidates) {
  assign_entries(candidates.size(), [candidates](std::size_t i) { return candidates[i]; });
}

/// It builds the index and the list as it goes, so a few tokens cost no pass over the row. The
/// entries may be this row's own list: each is read before its place is written.
template <class Entry>
void Row::assign_entries(std::size_t count, Entry entry) {
  const std::span<float> logits = clear();
  std::fill_n(maxima_.data(), blocks_, -INFINITY);
  Candidate best{0, -INFINITY};
  std::size_t listed = 0;
  Token previous = no_token;
  bool is_ascending = true;
  for (std::size_t i = 0; i < count; ++i) {
    const auto [token, logit] = entry(i);
    if (!(logit < INFINITY)) throw RowError(RowStatus::nan_logit);
    const auto id = static_cast<std::size_t>(token);
    logits[id] = logit;
    maxima_[id / block_size] = std::max(maxima_[id / block_size], logit);
    if (logit > best.logit) best = {token, logit};
    list_logits_[listed] = logit;
    list_tokens_[listed] = token;
    listed += logit > -INFINITY ? 1 : 0;
    is_ascending = is_ascending && token > previous;
    previous = token;
  }
  if (!is_ascending) return;  // The list would be out of order, so `top` builds the index anew.
  drop_caches();
  top_ = key_of(best.logit, best.token);
  list_edge_ = uncut + 1;
  list_size_ = listed;
  indexed_ = true;
}

void Row::drop_caches() {
  known_finite_ = 0;
  list_edge_ = no_list;
  masses_scale_ = 0;
  sums_made_ = 0;
}

bool Row::index() {
  const auto [highest, maybe_nan, finite] = kernels::scan(view_, maxima_.data());
  const std::size_t first =
      kernels::find_nth(std::span(maxima_.data(), blocks_in(blocks_) * block_size), highest, 0) *
      block_size;
  const std::size_t token =
      first < size_ ? first + kernels::find_nth(piece(view_, first, block_size), highest, 0) : 0;
  drop_caches();
  top_ = key_of(highest, static_cast<Token>(token));
  known_finite_ = finite;
  // A NaN can hide from a maximum, and `clear` trusts the maxima.
  indexed_ = !maybe_nan;
  return !maybe_nan && highest != INFINITY;
}

void Row::index_or_throw() {
  if (!indexed_) index();
  indexed_ = true;  // Whoever wrote the row has checked it for NaN.
  if (top_ < uncut) throw RowError(RowStatus::no_allowed_token);
}

bool Row::offers_choice() {
  const std::size_t first = static_cast<std::size_t>(token_of(top())) / block_size * block_size;
  return known_finite_ > 1 || kernels::count_allowed(piece(view_, first, block_size)) > 1 ||
         kernels::count_allowed(maxima()) > 1;
}

std::span<const Token> Row::blocks_reaching(float threshold) {
  return {reached_blocks_.data(), kernels::reaching(maxima(), threshold, reached_blocks_.data())};
}

Row::List Row::list(Key edge) {
  top();
  if (edge < list_edge_) {
    const std::span<const Token> blocks = blocks_reaching(logit_of(edge));
    list_size_ =
        kernels::gather(view_, blocks, logit_of(edge), INFINITY, blocks.size() < blocks_ / 2,
                        list_logits_.data(), list_tokens_.data());
    list_edge_ = edge & ~Key{last_index};  // It has every token that ties with the edge's.
  }
  if (edge > list_edge_) {
    list_size_ = kernels::trim(list_logits_.data(), list_tokens_.data(), list_size_, edge);
    list_edge_ = edge;
  }
  return {{list_logits_.data(), list_size_}, {list_tokens_.data(), list_size_}};
}

std::size_t Row::count(Key edge) {
  if (edge == uncut) {
    const std::size_t known = indexed_ ? known_finite_ : 0;
    return known + kernels::count_allowed(piece(view_, known, size_));
  }
  if (edge == top()) return 1;
  for (const Sums& known : known_sums()) {
    if (known.edge == edge && known.unlisted_count) return *known.unlisted_count;
  }
  return list(edge).tokens.size();
}

const Row::Sums* Row::find_sums(Key edge, float scale) {
  top();
  for (const Sums& known : known_sums()) {
    if (known.edge == edge && known.scale == scale) return &known;
  }
  return nullptr;
}

Row::Sums& Row::new_sums(Key edge, float scale) {
  Sums& oldest = sums_[sums_made_++ % sums_.size()];
  oldest.edge = edge;
  oldest.scale = scale;
  oldest.unlisted_count.reset();
  return oldest;
}

const Row::Sums& Row::sums(Key edge, float scale, bool store_masses) {
  if (const Sums* known = find_sums(edge, scale)) return *known;
  const float highest = logit_of(top_);
  if (edge == uncut) {
    Sums& whole_row = new_sums(edge, scale);
    if (!store_masses) {
      whole_row.total = kernels::sum_mass(view_, highest, scale, whole_row.chunks.data());
      return whole_row;
    }
    whole_row.total =
        kernels::sum_and_store_mass(view_, highest, scale, whole_row.chunks.data(), masses_.data());
    masses_scale_ = scale;
    return whole_row;
  }
  // Gathering from a block costs more than summing its stored masses does.
  if (scale == masses_scale_ && edge < list_edge_ &&
      blocks_reaching(logit_of(edge)).size() > blocks_ * 3 / 4)
    return sums_from_masses(edge);
  const List listed = list(edge);
  Sums& prefix = new_sums(edge, scale);
  prefix.total = kernels::sum_mass(listed.logits, highest, scale, prefix.chunks.data());
  return prefix;
}

Row::Sums& Row::sums_from_masses(Key edge) {
  Sums& prefix = new_sums(edge, masses_scale_);
  const auto [total, count] =
      kernels::sum_stored_mass(view_, masses_.data(), edge, prefix.chunks.data());
  prefix.total = total;
  prefix.unlisted_count = count;
  return prefix;
}

Mass Row::sum(Term term, Key edge, float scale) {
  const float highest = logit_of(top());
  if (term != Term::mass_times_gap || find_sums(edge, scale) != nullptr)
    return kernels::sum_terms(term, logits_to(edge), highest, scale);
  // An entropy needs the mass next, which the same pass gives.
  Sums& prefix = new_sums(edge, scale);
  const auto [total, gaps] =
      kernels::sum_mass_and_gaps(logits_to(edge), highest, scale, prefix.chunks.data());
  prefix.total = total;
  return gaps;
}

Extent Row::extent(Key edge) {
  return {static_cast<std::uint32_t>(count(edge)),
          logit_of(top()) - kernels::lowest(logits_to(edge))};
}

Mass Row::write_masses(float scale, float* out) {
  const float highest = logit_of(top());
  if (scale == masses_scale_) {
    std::copy_n(masses_.data(), size_, out);
    return mass(uncut, scale);
  }
  // Writing them only to `out` keeps one row fewer in the cache than storing them too.
  Sums& whole_row = new_sums(uncut, scale);
  whole_row.total =
      kernels::sum_and_store_mass(view_, highest, scale, whole_row.chunks.data(), out);
  return whole_row.total;
}

/// It walks the chunks' sums, then the blocks of one chunk, and then the tokens of one block.
Token Row::draw(Key edge, float scale, std::uint64_t random_bits) {
  if (edge == top()) return token_of(edge);
  const float highest = logit_of(top_);
  const Sums& summed = sums(edge, scale, false);
  Mass point = scale_bits(random_bits, summed.total);
  if (summed.unlisted_count) return draw_unlisted(summed, point);
  const Logits logits = logits_to(edge);
  std::size_t position =
      walk(0, chunk_size, point, [&](std::size_t i) { return summed.chunks[i / chunk_size]; });
  if (logits.size - position > block_size) {
    position = walk(position, block_size, point, [&](std::size_t i) {
      return kernels::sum_mass(piece(logits, i, block_size), highest, scale, nullptr);
    });
  }
  std::array<float, block_size> masses;
  kernels::write_masses(piece(logits, position, block_size), highest, scale, masses.data());
  position += walk(0, 1, point, [&](std::size_t i) { return nearest_whole(masses[i]); });
  return edge == uncut ? static_cast<Token>(position) : list_tokens_[position];
}

/// Lists the prefix's tokens in the one chunk that holds `point`, and walks those.
Token Row::draw_unlisted(const Sums& summed, Mass point) {
  const std::size_t first =
      walk(0, chunk_size, point, [&](std::size_t i) { return summed.chunks[i / chunk_size]; });
  const Logits chunk = piece(view_, first, chunk_size);
  static_assert(chunk_size / block_size == 8);
  constexpr Token all_blocks[] = {0, 1, 2, 3, 4, 5, 6, 7};
  std::array<float, chunk_size + kernels::slack> logits;
  std::array<Token, chunk_size + kernels::slack> places;
  const std::size_t size =
      kernels::gather(chunk, std::span(all_blocks).first(blocks_in(chunk.size)),
                      logit_of(summed.edge), INFINITY, false, logits.data(), places.data());
  std::array<float, chunk_size> masses;
  kernels::write_masses(std::span(logits.data(), size), logit_of(top_), summed.scale,
                        masses.data());
  const auto token_at = [&](std::size_t i) { return static_cast<Token>(first) + places[i]; };
  return token_at(walk(0, 1, point, [&](std::size_t i) {
    return key_of(logits[i], token_at(i)) >= summed.edge ? nearest_whole(masses[i]) : 0;
  }));
}

}  // namespace tauloop::internal
