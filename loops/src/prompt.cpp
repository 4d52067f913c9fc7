#include <tauloop/internal/loops/prompt.hpp>

#include <algorithm>
#include <array>
#include <span>

namespace tauloop::internal::loops {
namespace {

/// A request is looked for in this many of the prompt's last pieces. In all of a long prompt, there
/// would always be some large number, and any common word.
constexpr std::size_t request_length = 512;

/// What the prompt names may repeat for this many characters, if it gives no higher count.
constexpr std::uint64_t longest_patience = 20'000;

std::uint32_t symbol_of(std::string_view word) {
  std::vector<Piece> pieces;
  PieceCutter cutter;
  cutter.cut(word, pieces);
  cutter.cut(" ", pieces);
  return pieces.front().symbol;
}

bool speaks_of_repeating(const Piece& piece) {
  static const std::vector<std::uint32_t> symbols = [] {
    std::vector<std::uint32_t> all;
    for (const char* word : {"times", "copies", "repetitions", "repeat", "mal", "fois", "veces",
                             "vezes", "volte", "keer", "razy", "раз", "次", "遍", "回", "번"})
      all.push_back(symbol_of(word));
    return all;
  }();
  return is_word(piece.kind) && std::ranges::find(symbols, piece.symbol) != symbols.end();
}

void keep_last(std::vector<Piece>& pieces, std::size_t count) {
  if (pieces.size() > count)
    pieces.erase(pieces.begin(), pieces.end() - static_cast<std::ptrdiff_t>(count));
}

/// What a cycle repeats. Its words are summed, since the cycle may start anywhere in it.
struct Unit {
  std::uint64_t characters = 0;
  std::size_t words = 0;
  bool is_sentence = false;
  std::uint64_t sum_of_words = 0;
};

std::uint64_t term_of(std::uint32_t symbol) { return std::uint64_t{symbol} * symbol; }

Unit unit_of(const Repeats& text, const Cycle& cycle) {
  Unit unit;
  for (std::uint32_t distance = 0; distance < cycle.period; ++distance) {
    const Repeats::Entry& entry = text.back(distance);
    unit.characters += entry.length;
    if (!is_word(entry.kind)) continue;
    unit.is_sentence = unit.is_sentence || entry.kind != Kind::word;
    ++unit.words;
    unit.sum_of_words += term_of(entry.symbol);
  }
  return unit;
}

/// Whether the pieces from `first` to `last` are one sentence in the middle of a paragraph.
bool is_in_mid_paragraph(std::span<const Piece> pieces, std::size_t first, std::size_t last) {
  static const std::uint32_t full_stop = symbol_of(".");
  return first > 0 && pieces[first - 1].symbol == full_stop && last + 2 < pieces.size() &&
         pieces[last + 1].symbol == full_stop && is_word(pieces[last + 2].kind);
}

/// Whether the unit's words stand together among the pieces, whatever marks are between them.
bool names(std::span<const Piece> pieces, const Unit& unit, bool even_in_mid_paragraph) {
  std::vector<std::uint64_t> sums{0};
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < pieces.size(); ++place) {
    if (!is_word(pieces[place].kind)) continue;
    sums.push_back(sums.back() + term_of(pieces[place].symbol));
    places.push_back(place);
    if (unit.words == 0 || places.size() < unit.words) continue;
    const std::size_t first = places.size() - unit.words;
    if (sums.back() - sums[first] == unit.sum_of_words &&
        (even_in_mid_paragraph || !is_in_mid_paragraph(pieces, places[first], place)))
      return true;
  }
  return false;
}

}  // namespace

PromptExcuses::PromptExcuses(int patience)
    : longest_patience_(longest_patience * static_cast<std::uint64_t>(patience) /
                        LoopDetector::default_patience) {}

void PromptExcuses::add(const Piece& piece, const Repeats& repeats) {
  ++phrase_times_.entry(repeats.back().phrase_hash());
  if (request_.size() == 2 * request_length) keep_last(request_, request_length);
  request_.push_back(piece);

  // A reply may translate or convert the prompt's lines, so it may have as many that are alike.
  const Repeats::State& state = repeats.state();
  last_period_ = state.verbatim.period;
  if (piece.ends_line) last_line_end_ = state.count;
  const auto lines_in = [&](const Cycle& cycle) {
    const bool is_of_lines = last_line_end_ > 0 && state.count - last_line_end_ < cycle.period;
    return is_of_lines ? cycle.length / cycle.period + 1 : 0;
  };
  equal_lines_ = std::max(equal_lines_, lines_in(state.verbatim));
  if (is_word(piece.kind)) last_word_ = state.count;
  if (last_word_ > 0 && state.count - last_word_ < state.verbatim.period)
    equal_lines_of_words_ = std::max(equal_lines_of_words_, lines_in(state.verbatim));
  counting_lines_ = std::max(counting_lines_, lines_in(state.counting));
}

void PromptExcuses::finish() {
  static const std::uint32_t comma = symbol_of(",");
  static const std::array by{symbol_of("by"), symbol_of("x"), symbol_of("×")};
  constexpr std::uint64_t most_things = 1000;  // A higher number is more often a year or an amount.
  constexpr std::uint64_t most_times = 100'000;
  keep_last(request_, request_length);
  const auto at = [&](std::size_t place) {
    return place < request_.size() ? request_[place] : Piece{};
  };
  for (std::size_t place = 0; place < request_.size(); ++place) {
    speaks_of_repeating_ = speaks_of_repeating_ || speaks_of_repeating(at(place));
    if (!at(place).is_number) continue;
    std::uint64_t number = at(place).symbol;
    if (at(place + 1).symbol == comma && at(place + 2).is_number && at(place + 2).length == 3) {
      place += 2;
      number = number * 1000 + at(place).symbol;
    }
    if (number <= most_things) things_asked_ = std::max(things_asked_, number);
    if (number <= most_times && speaks_of_repeating(at(place + 1)) && !at(place + 2).is_number)
      times_asked_ = std::max(times_asked_, number);
    if (std::ranges::count(by, at(place + 1).symbol) > 0 && at(place + 2).is_number)
      cells_asked_ = std::max(cells_asked_, std::min(number * at(place + 2).symbol, most_times));
  }
}

/// A reply may show a text before and after an edit, so it may copy twice.
bool PromptExcuses::covers(const Repeats::Entry& entry) const {
  return entry.phrase_times <= 2 * std::uint64_t{phrase_times_.at(entry.phrase_hash())};
}

std::uint64_t PromptExcuses::copies_asked(const Repeats& text, const Cycle& cycle,
                                          bool counts) const {
  const Unit unit = unit_of(text, cycle);
  const std::uint64_t equal = unit.is_sentence ? equal_lines_of_words_ : equal_lines_;
  const std::uint64_t lines = counts ? counting_lines_ : equal;
  // Unless the request speaks of repeating, these are not asked for: a word or two, which are often
  // just the reply's subject; a sentence from the middle of a source; and a loop that the prompt
  // itself ends in.
  const bool may_be_asked =
      speaks_of_repeating_ || (unit.words > 2 && cycle.period != last_period_);
  if (may_be_asked && names(request_, unit, speaks_of_repeating_))
    return std::max({lines, times_asked_, things_asked_, longest_patience_ / unit.characters});

  // A count may be about something else, so a high one holds only for a unit that is very short.
  constexpr std::uint64_t most_unnamed = 200;
  const bool is_short_data = !unit.is_sentence && unit.characters < 100;
  const std::uint64_t asked = std::max(times_asked_, is_short_data ? cells_asked_ : 0);
  const std::uint64_t copies = cycle.period <= 3 ? asked : std::min(asked, most_unnamed);
  // Any number may be the count of a table's rows, of a wide grid's, or of lines of markup.
  constexpr std::uint32_t wide = 32;
  if (counts || (unit.words == 0 && cycle.period >= wide))
    return std::max({lines, copies, things_asked_});
  const bool is_markup = unit.words > 0 && is_short_data;
  return std::max({lines, copies, is_markup ? std::min(things_asked_, most_unnamed) : 0});
}

}  // namespace tauloop::internal::loops
