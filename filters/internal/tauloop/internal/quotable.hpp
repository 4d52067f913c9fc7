#pragma once

#include <tauloop/core/memory.hpp>
#include <tauloop/internal/token_texts.hpp>

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace tauloop::internal {

/// The memory of `keep_quotes`: what the prompt has that the text has not quoted yet.
class Quotable final : public Memory {
 public:
  /// `texts` may be null, and otherwise must outlive it.
  explicit Quotable(const TokenTexts* texts) : texts_(texts) {}

  void add(const SeenToken& seen) override;
  bool take_back(const SeenToken& seen) override;

  bool goes_on_quoting(Token next) const;

  /// Whether a token of the prompt is in one of the model's earlier replies.
  bool is_in_reply(std::size_t place) const { return entries_[place].is_in_reply; }

  /// Whether the stage is off, because a prompt looks like a chat but has no template's marks.
  bool stays_out() const;

 private:
  struct Entry {
    Token token;
    bool in_prompt;
    bool is_in_reply = false;
    bool stays_out = false;  ///< Set on generated tokens, so that each prompt is judged once.

    /// What it adds to the count of the phrases that it ends.
    int weight() const {
      if (!in_prompt) return -1;
      return is_in_reply ? 0 : 1;
    }
  };

  bool ends_in_reply() const;
  bool is_repeated_cue(std::span<const Entry> prompt, std::size_t cue) const;
  std::uint64_t gram_ending_in(Token last) const;

  const TokenTexts* texts_;
  std::vector<Entry> entries_;
  std::unordered_map<std::uint64_t, int> counts_;  ///< By 3-gram.
};

}  // namespace tauloop::internal
