#pragma once

// The detector's tuning. The limits were set above the sound replies in one half of the sources of
// benchmarks/loops/, and that benchmark scores the other half. If one changes, the tables in
// docs/loop_guard.md must be made again. All scores are integers, so every machine agrees.

#include <tauloop/internal/loops/detector.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

namespace tauloop::internal::loops {

/// The alarm's score for each unit of patience.
inline constexpr std::int64_t score_per_patience = 1 << 18;

/// How much of each Kind may repeat in one way before the alarm, at the default patience. What is
/// left at 0 may repeat for ever.
struct Limits {
  int prose_words = 0;
  int listed_words = 0;
  int plain_words = 0;
  int other_words = 0;
  int filler_characters = 0;
  int letter_characters = 0;
  int any_characters = 0;
  int suspected_percent = 20;  ///< This share of the limit is enough for a suspicion.
};

/// In the order of Detector::Way.
inline constexpr std::array<Limits, Detector::ways> limits{{
    // Correct grids do run to 5,800 characters with no cell that differs.
    {.prose_words = 55,
     .listed_words = 200,
     .plain_words = 120,
     .other_words = 500,
     .filler_characters = 1500,
     .letter_characters = 4000,
     .any_characters = 7000},
    // Numbers without words are a table, however long it is.
    {.prose_words = 700, .listed_words = 700, .plain_words = 4000, .other_words = 4000},
    {.prose_words = 300,
     .listed_words = 600,
     .plain_words = 3500,
     .other_words = 3500,
     .filler_characters = 4000,
     .letter_characters = 7000,
     .any_characters = 16000},
    {.prose_words = 300, .listed_words = 600, .plain_words = 3500, .other_words = 3500},
    {.other_words = 600},
    {.prose_words = 100, .listed_words = 100, .any_characters = 700, .suspected_percent = 100},
}};

/// Until a cycle has more than `copies` copies, its limit is `or_times_the_limit` times as high. A
/// chorus may come four times in a row, and a song may count down from a hundred.
struct FewestCopies {
  std::uint64_t copies;
  std::int64_t or_times_the_limit;
};
inline constexpr std::array<FewestCopies, 2> fewest_copies{{{4, 2}, {101, 4}}};

/// Lines of more pieces than this, on average, are paragraphs and no chorus. Their third copy is
/// enough.
inline constexpr std::uint64_t longest_verse = 20;

/// A phrase counts toward the alarm from its fifth turn in a stretch. By then it is clear whether
/// the lines are records with a field that changes.
inline constexpr int turns_for_alarm = 5;
inline constexpr int turns_for_suspicion = 3;

/// A strict detector counts from the second turn, and its limit is this many times lower.
inline constexpr int strict_haste = 16;

/// A word that ends an old phrase raises an echo's score, and a piece that ends a new one takes 1
/// off it. The echo is heard once its score reaches `heard`, and until that is back at 0.
inline constexpr struct {
  int per_old_word = 4;
  int heard = 8;
  int highest = 64;
  int wary_pieces = 1024;
  int pieces_without_sentence = 12;  ///< Data has begun, which may repeat as in any text.
} echo_limits;

/// A loop is forming while prose copies itself word for word. Once it has gone far, it is forming
/// until its run-up is over. Lower limits would hold back more sound text in a stream, and higher
/// ones would let more of a loop through.
inline constexpr struct {
  int highest = 24;  ///< So this many new pieces end a run-up.
  int old_words = 2;
  int pieces_without_cycle = 16;  ///< Old phrases from all over the text are no copy.
  int far_old_words = 20;
  int far_worn_words = 10;
  int far_divisor = 200;  ///< A verbatim cycle has gone far at this share of the alarm's score.
} run_up_limits;

/// What a piece adds to a score: the higher of what its word and its characters are worth.
class Weights {
 public:
  constexpr explicit Weights(const Limits& way)
      : of_word_{share(way.prose_words), share(way.listed_words), share(way.plain_words),
                 share(way.other_words)},
        of_character_{0, 0, 0, 0, share(way.filler_characters), share(way.letter_characters)} {
    for (std::int64_t& weight : of_character_) weight = std::max(weight, share(way.any_characters));
  }

  std::int64_t of(const Piece& piece) const {
    const auto kind = static_cast<std::size_t>(piece.kind);
    return std::max(piece.is_glyph ? of_word_[kind] / 2 : of_word_[kind],
                    of_character_[kind] * piece.length);
  }

 private:
  static constexpr std::int64_t share(int limit) {
    return limit == 0 ? 0 : score_per_patience * LoopDetector::default_patience / limit;
  }

  std::array<std::int64_t, kinds> of_word_;
  std::array<std::int64_t, kinds> of_character_;
};

inline constexpr std::array<Weights, Detector::ways> weights{
    Weights(limits[0]), Weights(limits[1]), Weights(limits[2]),
    Weights(limits[3]), Weights(limits[4]), Weights(limits[5])};

}  // namespace tauloop::internal::loops
