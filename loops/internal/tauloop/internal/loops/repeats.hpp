#pragma once

// Finds how each piece of a text repeats earlier ones. It does not judge; detector.hpp does.

#include <tauloop/internal/loops/gram_table.hpp>
#include <tauloop/internal/loops/pieces.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace tauloop::internal::loops {

/// The end of the text, for as long as each piece equals the one `period` pieces before it.
struct Cycle {
  std::uint32_t period = 0;  ///< 0 if the text does not end in one.
  std::uint64_t length = 0;  ///< In pieces, without the first copy.
  TextOffset start;          ///< Of the second copy.
  TextOffset first_copy;
  std::uint64_t line_ends = 0;  ///< Since it was found.

  /// Whether the text has gone past this many copies.
  bool exceeds(std::uint64_t copies) const {
    return period > 0 && length + period > copies * period;
  }
};

/// The end of the text, for as long as most of its phrases have come before, in any order.
struct Stretch {
  int credit = 0;  ///< Old phrases raise it and new ones lower it. At 0 the stretch is over.
  std::uint64_t first = 0;  ///< The number of its first piece.
  TextOffset start;
};

class Repeats {
 public:
  /// A phrase is short enough that most survive when a tenth of the words change. A passage is long
  /// enough that sound text seldom has one many times.
  static constexpr std::uint32_t phrase_length = 4;
  static constexpr std::uint32_t passage_length = 12;

  static constexpr std::size_t most_at_once = 512;

  /// What is known of a piece, and of the phrase and the passage that end in it.
  struct Entry {
    std::uint32_t symbol;
    std::uint32_t start_bytes;  ///< The low bits are enough, since the window is short.
    std::uint32_t start_characters;
    std::array<std::uint32_t, 3> hashes;    ///< For each table.
    std::array<std::uint32_t, 3> replaced;  ///< What each table had for that hash before.
    std::uint32_t phrase_times;             ///< In the whole text, this time included.
    std::uint32_t since_first_phrase;       ///< How far back the phrase first ended.
    std::uint8_t tables_entered;            ///< A bit for each.
    std::uint8_t phrase_turns;              ///< Like `phrase_times`, but within the stretch.
    std::uint8_t passage_turns;
    std::uint8_t new_followers;  ///< How many times in a row something new has followed the phrase.
    std::uint8_t length;
    bool is_number;
    Kind kind;

    std::uint32_t phrase_hash() const { return hashes[phrases]; }
  };

  /// All that changes with a piece, apart from the entries and the tables.
  struct State {
    std::uint64_t count = 0;  ///< Pieces are numbered from 1.
    std::array<std::uint64_t, 3> sums = {};
    std::uint64_t numbers_until = 0;  ///< Passages that end before this piece hold a number.
    std::uint64_t last_code = 0;      ///< The last piece that showed code, or 0.
    Cycle verbatim;
    Cycle counting;  ///< With all numbers taken as equal.
    Stretch stretch;
    /// The last piece put something new where the text keeps doing so, as in a column of names.
    bool fills_field = false;
  };

  /// Calls `then(piece)` after it has added each. There must be no more than `most_at_once`.
  template <class Then>
  void add(std::span<const Piece> pieces, Then then) {
    hash(pieces);
    for (const Piece& piece : pieces) {
      follow(piece);
      then(piece);
    }
  }

  const State& state() const { return state_; }

  /// The last piece is 0 back. `distance` must not exceed a cycle's period.
  const Entry& back(std::uint64_t distance = 0) const { return at(state_.count - distance); }

  /// Where the phrase begins that ends in the last piece, which begins at `now`.
  TextOffset phrase_start(TextOffset now) const { return start_of(first_of_phrase(), now); }

  /// Returns false, and changes nothing, if the state is too long ago.
  bool go_back(const State& earlier);

 private:
  enum Table : std::uint8_t { phrases, passages, numberless_passages };

  /// A period of 32,768 tokens fits, at up to three pieces a token.
  static constexpr std::uint32_t capacity = 1U << 17;
  static constexpr std::uint32_t most_undone = 1U << 12;
  static constexpr std::uint32_t window = capacity - 2 * most_undone;
  static_assert(most_at_once < most_undone / 2,
                "entries that are written ahead must miss the window");

  const Entry& at(std::uint64_t number) const { return entries_[number % capacity]; }
  Entry& at(std::uint64_t number) { return entries_[number % capacity]; }

  std::uint64_t first_of_phrase() const {
    return state_.count - std::min<std::uint64_t>(state_.count, phrase_length) + 1;
  }
  std::uint32_t symbol_at(std::uint64_t number, Table table) const;
  void hash(std::span<const Piece> pieces);
  void hash(std::uint64_t number, Table table, std::uint32_t length);
  void follow(const Piece& piece);
  std::uint32_t enter(Table table);
  std::uint32_t find_passage(std::uint32_t phrase_distance);
  void follow_cycle(Cycle& cycle, Table table, std::uint32_t distance, TextOffset now) const;
  void follow_stretch(std::uint32_t phrase_distance, std::uint32_t passage_distance,
                      TextOffset now);
  TextOffset start_of(std::uint64_t number, TextOffset now) const;

  State state_;
  std::uint64_t highest_count_ = 0;
  std::vector<Entry> entries_ = std::vector<Entry>(1);  ///< A ring, once it has grown to capacity.
  std::array<GramTable, 3> tables_;  ///< From a hash to the last piece that had it.
};

}  // namespace tauloop::internal::loops
