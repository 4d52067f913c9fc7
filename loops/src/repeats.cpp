#include <tauloop/internal/loops/repeats.hpp>

#include <algorithm>

namespace tauloop::internal::loops {
namespace {

constexpr std::uint64_t hash_factor = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio.

constexpr std::uint64_t factor_to_the(std::uint32_t power) {
  return power == 0 ? 1 : hash_factor * factor_to_the(power - 1);
}

std::uint8_t one_more(std::uint8_t count) { return count == UINT8_MAX ? count : count + 1; }

}  // namespace

inline std::uint32_t Repeats::symbol_at(std::uint64_t number, Table table) const {
  const Entry& entry = at(number);
  return table == numberless_passages && entry.is_number ? 0 : entry.symbol;
}

/// Works out the hash of the n-gram that ends in this piece, from that of the one before.
inline void Repeats::hash(std::uint64_t number, Table table, std::uint32_t length) {
  std::uint64_t& sum = state_.sums[table];
  sum = (sum + symbol_at(number, table) + 1) * hash_factor;
  if (number > length) {
    constexpr std::uint64_t of_phrase = factor_to_the(phrase_length + 1);
    constexpr std::uint64_t of_passage = factor_to_the(passage_length + 1);
    sum -= (symbol_at(number - length, table) + std::uint64_t{1}) *
           (length == phrase_length ? of_phrase : of_passage);
  }
  at(number).hashes[table] = static_cast<std::uint32_t>(sum >> 32);
}

/// Enters the n-gram that ends in the last piece. Returns how far back it last ended, or 0.
inline std::uint32_t Repeats::enter(Table table) {
  Entry& entry = at(state_.count);
  const auto now = static_cast<std::uint32_t>(state_.count);
  entry.tables_entered = static_cast<std::uint8_t>(entry.tables_entered | 1U << table);
  std::uint32_t& last = tables_[table].entry(
      entry.hashes[table], [now](std::uint32_t then) { return now - then > window + most_undone; });
  entry.replaced[table] = std::exchange(last, now);
  const std::uint32_t distance = now - entry.replaced[table];
  return entry.replaced[table] != 0 && distance <= window ? distance : 0;
}

/// How far back the last passage came before, or 0. Most passages end in a new phrase. Those are
/// new too, and are not entered, since they can be found where their phrase first ended.
inline std::uint32_t Repeats::find_passage(std::uint32_t phrase_distance) {
  Entry& entry = at(state_.count);
  entry.since_first_phrase = 0;
  if (phrase_distance == 0) return 0;
  const std::uint32_t first = phrase_distance + back(phrase_distance).since_first_phrase;
  entry.since_first_phrase = std::min(first, window + 1);
  if (const std::uint32_t distance = enter(passages); distance > 0) return distance;
  return first <= window && back(first).hashes[passages] == entry.hashes[passages] ? first : 0;
}

/// `distance` is how far back the last passage came before. It is tried as the period only when the
/// present period fails, since a long unit may have the same passage several times.
inline void Repeats::follow_cycle(Cycle& cycle, Table table, std::uint32_t distance,
                                  TextOffset now) const {
  const std::uint64_t count = state_.count;
  const auto repeats_at = [&](std::uint64_t number, std::uint32_t period) {
    return number > period && symbol_at(number, table) == symbol_at(number - period, table);
  };
  if (cycle.period > 0 && repeats_at(count, cycle.period)) {
    ++cycle.length;
    return;
  }
  cycle.period = 0;
  if (distance == 0) return;
  // The cycle may have begun while another period was being tried. The limit bounds the time.
  constexpr std::uint64_t furthest = 256;
  std::uint64_t length = 0;
  while (length < furthest && repeats_at(count - length, distance)) ++length;
  if (length == 0) return;  // Only the hashes were equal.
  const std::uint64_t first = count - length + 1;
  cycle = {distance, length, start_of(first, now), start_of(first - distance, now)};
}

inline void Repeats::follow_stretch(std::uint32_t phrase_distance, std::uint32_t passage_distance,
                                    TextOffset now) {
  // A new sentence or two ends a stretch, so that drafts with remarks between them are no loop.
  constexpr int most_credit = 32;
  const std::uint64_t count = state_.count;
  Stretch& stretch = state_.stretch;
  if (stretch.credit == 0 && phrase_distance > 0) {
    stretch.first = first_of_phrase();
    stretch.start = phrase_start(now);
  }
  stretch.credit = std::clamp(stretch.credit + (phrase_distance > 0 ? 1 : -1), 0, most_credit);

  const auto turns = [&](std::uint32_t distance, std::uint8_t Entry::*of) -> std::uint8_t {
    if (distance == 0) return 1;
    return count - distance >= stretch.first ? one_more(at(count - distance).*of) : 2;
  };
  Entry& entry = at(count);
  entry.phrase_times = phrase_distance > 0 ? at(count - phrase_distance).phrase_times + 1 : 1;
  entry.phrase_turns = turns(phrase_distance, &Entry::phrase_turns);
  entry.passage_turns = turns(passage_distance, &Entry::passage_turns);

  // A slip in a loop falls anywhere, and seldom four times running in one place.
  Entry& before = at(count - 1);
  before.new_followers = phrase_distance == 0 ? 1 : 0;
  if (phrase_distance == 0 && before.phrase_times > 1) {
    const std::uint32_t distance = static_cast<std::uint32_t>(count - 1) - before.replaced[phrases];
    before.new_followers = one_more(at(count - 1 - distance).new_followers);
  }
  state_.fills_field = before.new_followers >= 4;
}

TextOffset Repeats::start_of(std::uint64_t number, TextOffset now) const {
  const Entry& entry = at(number);
  return {now.bytes - (static_cast<std::uint32_t>(now.bytes) - entry.start_bytes),
          now.characters - (static_cast<std::uint32_t>(now.characters) - entry.start_characters)};
}

/// All the pieces are hashed before any is looked up, so that the waits for the tables overlap.
void Repeats::hash(std::span<const Piece> pieces) {
  std::uint64_t number = state_.count;
  for (const Piece& piece : pieces) {
    if (++number == entries_.size() && number < capacity) entries_.emplace_back();
    Entry& entry = at(number);
    entry.symbol = piece.symbol;
    entry.start_bytes = static_cast<std::uint32_t>(piece.start.bytes);
    entry.start_characters = static_cast<std::uint32_t>(piece.start.characters);
    entry.length = piece.length;
    entry.is_number = piece.is_number;
    entry.kind = piece.kind;
    entry.tables_entered = 0;
    hash(number, phrases, phrase_length);
    hash(number, passages, passage_length);
    hash(number, numberless_passages, passage_length);
    for (const Table table : {phrases, passages, numberless_passages})
      tables_[table].prefetch(entry.hashes[table]);
  }
  highest_count_ = std::max(highest_count_, number);
}

void Repeats::follow(const Piece& piece) {
  const std::uint64_t count = ++state_.count;
  if (piece.is_number) state_.numbers_until = count + passage_length;
  if (piece.shows_code) state_.last_code = count;
  const std::uint32_t phrase = enter(phrases);
  const std::uint32_t passage = find_passage(phrase);
  const std::uint32_t numberless =
      count < state_.numbers_until ? enter(numberless_passages) : passage;
  follow_cycle(state_.verbatim, passages, passage, piece.start);
  follow_cycle(state_.counting, numberless_passages, numberless, piece.start);
  state_.verbatim.line_ends += piece.ends_line ? 1 : 0;
  follow_stretch(phrase, passage, piece.start);
}

bool Repeats::go_back(const State& earlier) {
  if (highest_count_ - earlier.count > most_undone) return false;
  for (std::uint64_t number = state_.count; number > earlier.count; --number) {
    const Entry& entry = at(number);
    for (std::size_t table = 0; table < tables_.size(); ++table) {
      if ((entry.tables_entered >> table & 1) != 0)
        tables_[table].entry(entry.hashes[table]) = entry.replaced[table];
    }
  }
  state_ = earlier;
  return true;
}

}  // namespace tauloop::internal::loops
