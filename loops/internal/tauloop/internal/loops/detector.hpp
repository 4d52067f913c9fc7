#pragma once

// LoopDetector's work, and what only the loop guard needs: tokens without text, and going back.

#include <tauloop/internal/loops/prompt.hpp>
#include <tauloop/internal/loops/repeats.hpp>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::internal::loops {

inline constexpr int most_patience = 1'000'000;

struct Finding {
  Verdict verdict = Verdict::sound;
  TextOffset start;       ///< Where the repeating began.
  TextOffset first_copy;  ///< Where the text that is repeated begins, if that is known; or `start`.
};

class Detector {
 public:
  /// The ways in which a text can repeat. Each has a score, and any of them can raise the verdict.
  enum Way : std::uint8_t {
    verbatim,   ///< One unit, again and again.
    counting,   ///< The same, but its numbers change.
    reordered,  ///< The same passages, in no fixed order.
    altered,    ///< The same phrases, with words changed here and there.
    hashtags,   ///< Nothing but hashtags, new or not.
    any,        ///< Mostly old phrases, as a table has too. It only makes a text suspected.
    ways,
  };

  /// A text that has left a loop of sentences mostly goes on to another, or to the same one with a
  /// word changed. So for a while after a loop, any prose that repeats is an *echo*, which renews
  /// the guard's alarm.
  struct Echo {
    int wary_for = 0;        ///< In pieces. The first sign of code ends it.
    int since_sentence = 0;  ///< In pieces.
    int score = 0;
    bool is_heard = false;
  };

  /// The end of the text, for as long as it has more old phrases than new. A loop often grows out
  /// of such a *run-up*, by way of copies that still differ.
  struct RunUp {
    int score = 0;
    TextOffset start;     ///< It moves on past code and data, which repeat for good reasons.
    int old_pieces = 0;   ///< Since the last new phrase.
    int old_words = 0;    ///< Those of them that are prose.
    int worn_words = 0;   ///< Prose that has come twice before, less the new pieces.
    bool is_far = false;  ///< It has repeated so much that a few new words do not clear it.
  };

  /// The last piece that told something new in a text of similar rows, which no rewind may take.
  struct Data {
    std::uint64_t last = 0;  ///< Its number.
    TextOffset end;          ///< Where it begins; later, where its line ends.
    bool is_in_line = false;
  };

  struct Scores {
    std::array<std::int64_t, ways> of_way = {};
    std::array<std::uint32_t, 2> periods = {};  ///< Of the two cycles that are being scored.
    /// For each cycle, how many copies the prompt excuses; 0 until that is needed.
    std::array<std::uint64_t, 2> copies_excused = {};
    std::uint64_t hashtag_words = 0;  ///< Since the last other word.
    TextOffset first_hashtag;
    Echo echo;
    RunUp run_up;
    Data data;
    Finding now;
    Finding highest;
  };

  /// A point to go back to.
  struct Mark {
    PieceCutter cutter;
    Repeats::State repeats;
    Scores scores;
  };

  /// A `strict` one raises the alarm as soon as a few words in a row have come before.
  Detector(int patience, bool strict);

  /// The prompt must come before the text. Each is given either as UTF-8 or as tokens.
  void add_prompt(std::string_view bytes) { prompt_bytes_ += bytes; }
  void add_prompt(Token token) { prompt_tokens_.push_back(token); }
  void add(std::string_view bytes);
  void add(Token token);

  /// Starts a new text. The prompt stays, and may then be added to.
  void forget_text();

  const Finding& now() const { return scores_.now; }
  const Finding& highest() const { return scores_.highest; }
  /// Whether the text is repeating prose, soon after a loop. This is no part of the verdict.
  bool echoes() const { return scores_.echo.is_heard; }
  /// Whether the last piece ends a phrase that has come before, and is no part of code or data.
  bool repeats_prose() const;
  /// Whether one of the last few pieces has shown code or data.
  bool is_in_code() const;
  /// Listens for echoes from now on, as after a loop.
  void become_wary();
  TextOffset end() const { return cutter_.end(); }

  /// Whether a loop may be forming. That is far sooner than a suspicion, and is no part of the
  /// verdict.
  bool is_forming() const;
  /// Whether the prompt gives a reason for the last piece.
  bool is_excused() { return is_excused(verbatim); }
  /// Whether the text ends in rows that each have data of their own. If there are so many that the
  /// verdict is a loop, they may still be right, and so must not be taken back.
  bool is_in_table() const;
  /// For a text that is in a loop: where that began, with its run-up, but after any data.
  TextOffset onset() const;

  Mark mark() const { return {cutter_, repeats_.state(), scores_}; }

  /// Returns false, and changes nothing, if the mark is too long ago.
  bool go_back(const Mark& mark);

 private:
  void judge(const Piece& piece);
  void score_counting(Piece piece);
  void score_stretch(const Piece& piece);
  void score_hashtags(const Piece& piece);
  void listen_for_echo(const Piece& piece);
  bool is_in_record() const;
  bool is_datum() const;
  void follow_data(const Piece& piece);
  void follow_run_up(const Piece& piece);
  void raise(Way way, const Piece& piece);
  bool is_excused(Way way);
  const PromptExcuses& excuses();
  const Cycle& cycle_of(Way way) const;
  Finding finding_of(Way way) const;

  bool strict_;
  std::int64_t alarm_;                        ///< The score that raises it.
  std::array<std::int64_t, ways> suspicion_;  ///< The same for a suspicion.

  // Most texts never repeat enough for the prompt to matter, so it is read only when one does.
  std::string prompt_bytes_;
  std::vector<Token> prompt_tokens_;
  std::optional<PromptExcuses> excuses_;

  PieceCutter cutter_;
  Repeats repeats_;
  Scores scores_;
  std::vector<Piece> pieces_;  ///< Working memory.
};

/// The byte from which a text repeats up to its end, or its size if it ends in no repeating.
std::size_t start_of_last_repeating(std::string_view text);

}  // namespace tauloop::internal::loops
