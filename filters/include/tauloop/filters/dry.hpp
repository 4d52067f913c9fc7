#pragma once

#include <tauloop/core/stage.hpp>
#include <tauloop/filters/token_name.hpp>

#include <functional>

namespace tauloop {

struct DryOptions {
  double multiplier = 0;
  double base = 1.75;
  int allowed_length = 2;
  int last_n = -1;  ///< -1 is the whole prompt and text.

  /// A repeat does not reach back past one of these, and they are never penalised. A text stands
  /// for every token that contains it or, if none does, for that text across tokens.
  std::vector<TokenName> breakers = {};
  bool prompt = true;  ///< If false, only the generated tokens are looked at.
  /// Breakers of several ids. A repeat does not reach back past the end of one.
  std::vector<TokenList> breaker_lists = {};
};

/// "Don't repeat yourself": a token that would extend a repeat of L >= allowed_length tokens loses
/// multiplier * base^(L - allowed_length).
class Dry final : public Stage {
 public:
  explicit Dry(DryOptions options);

  std::string_view name() const override { return "dry"; }
  void apply(Candidates& candidates) const override;
  bool reads_history() const override { return true; }
  std::unique_ptr<Memory> make_memory() const override;
  std::vector<double> settings() const override;
  bool needs_vocabulary() const override;
  std::shared_ptr<const Stage> with_vocabulary(Vocabulary vocabulary) const override;
  void check(int vocab_size) const override;
  void lower(internal::Lowering& lowering) const override;

  /// Calls `bias(token, amount)` once for each penalised token, with a negative amount, in time
  /// linear in the history. All of `history` counts. `scratch` needs an entry per token of the
  /// vocabulary.
  void find(std::span<const Token> history, std::span<std::int32_t> scratch,
            const std::function<void(Token, float)>& bias) const;

 private:
  class Repeats;

  /// The same from a sequence's memory, in a time that does not grow with the history.
  void find_in(const Memory& memory, std::span<std::int32_t> scratch,
               const std::function<void(Token, float)>& bias) const;
  bool breaks(Token token) const;

  DryOptions options_;
  std::shared_ptr<const internal::Phrases> phrases_;  ///< The breakers of several tokens, if any.
};

}  // namespace tauloop
