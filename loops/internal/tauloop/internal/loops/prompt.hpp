#pragma once

#include <tauloop/internal/loops/repeats.hpp>

#include <cstdint>
#include <vector>

namespace tauloop::internal::loops {

/// How much repeating a prompt gives a reason for.
class PromptExcuses {
 public:
  explicit PromptExcuses(int patience);

  /// Takes the prompt's pieces in order. `repeats` has just been given this one.
  void add(const Piece& piece, const Repeats& repeats);

  /// Call it after the last piece.
  void finish();

  /// The highest number in the request that could be a count of rows or items.
  std::uint64_t things_asked() const { return things_asked_; }

  /// Whether the phrase that ends in this piece may still be a copy of the prompt's.
  bool covers(const Repeats::Entry& entry) const;

  /// The text ends in this cycle. Returns how many copies of it the prompt may have asked for. If
  /// the cycle `counts`, its numbers change from copy to copy.
  std::uint64_t copies_asked(const Repeats& text, const Cycle& cycle, bool counts) const;

 private:
  std::uint64_t longest_patience_;  ///< In characters.
  GramTable phrase_times_;
  std::vector<Piece> request_;  ///< The prompt's last pieces.
  std::uint64_t things_asked_ = 0;
  std::uint64_t times_asked_ = 0;  ///< As in "50 times", but not in "50 times 3".
  std::uint64_t cells_asked_ = 0;  ///< 144, for "12 by 12".
  bool speaks_of_repeating_ = false;
  std::uint64_t equal_lines_ = 0;  ///< The most that it has in a row.
  std::uint64_t equal_lines_of_words_ = 0;
  std::uint64_t counting_lines_ = 0;  ///< The most in a row that differ only in their numbers.
  std::uint64_t last_line_end_ = 0;
  std::uint64_t last_word_ = 0;
  std::uint32_t last_period_ = 0;  ///< Of the cycle that it ends in, if any.
};

}  // namespace tauloop::internal::loops
