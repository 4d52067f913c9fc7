#include <tauloop/filters/penalties.hpp>

#include "stage_memory.hpp"

#include <tauloop/internal/filter_parameters.hpp>
#include <tauloop/internal/lowering.hpp>

#include <algorithm>
#include <climits>
#include <cmath>
#include <utility>

namespace tauloop {
namespace {

/// How often each token stands in the window.
class TokenCounts final : public Memory {
 public:
  struct Count {
    Token token;
    int times;
  };

  TokenCounts(int last_n, bool prompt)
      : window_(last_n < 0 ? SIZE_MAX : static_cast<std::size_t>(last_n)), prompt_(prompt) {}

  void add(const SeenToken& seen) override {
    if (seen.in_prompt && !prompt_) return;
    tokens_.push_back(seen.token);
    change(seen.token, 1);
    if (tokens_.size() > window_) change(just_before_window(), -1);
  }

  bool take_back(const SeenToken& seen) override {
    if (seen.in_prompt && !prompt_) return true;
    if (tokens_.size() > window_) change(just_before_window(), 1);
    change(seen.token, -1);
    tokens_.pop_back();
    return true;
  }

  bool needs_only_ids() const override { return prompt_; }

  /// The counts are in one of these two, and the other is empty. A list is quickest for a few
  /// distinct tokens. Once there have been many, a table by id is, since it is applied with SIMD at
  /// a cost that no longer grows with the text.
  std::span<const Count> list() const { return list_; }
  std::span<const int> table() const { return table_; }

 private:
  static constexpr std::size_t longest_list = 2048;  // Where the two cost about the same.

  Token just_before_window() const { return tokens_[tokens_.size() - 1 - window_]; }

  void change(Token token, int by) {
    if (!table_.empty()) return change_in_table(token, by);
    auto found = std::ranges::lower_bound(list_, token, {}, &Count::token);
    if (found == list_.end() || found->token != token) found = list_.insert(found, {token, 0});
    if ((found->times += by) == 0) list_.erase(found);
    if (list_.size() <= longest_list) return;
    for (const Count& count : std::exchange(list_, {})) change_in_table(count.token, count.times);
  }

  void change_in_table(Token token, int by) {
    const auto index = static_cast<std::size_t>(token);
    if (index >= table_.size()) table_.resize(index + 1);
    table_[index] += by;
  }

  std::size_t window_;
  bool prompt_;
  std::vector<Token> tokens_;
  std::vector<Count> list_;  ///< In the order of the ids.
  std::vector<int> table_;
};

/// Written so that the compiler vectorises it; CMakeLists.txt has the flags that it needs.
void penalise_row(std::span<float> logits, std::span<const int> counts, const PenaltyLaw law) {
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const float penalised = law.penalised(logits[i], counts[i]);
    logits[i] = counts[i] > 0 ? penalised : logits[i];
  }
}

}  // namespace

Penalties::Penalties(PenaltyLaw law, int last_n, bool prompt)
    : law_(law), last_n_(last_n), prompt_(prompt) {
  namespace parameters = internal::parameters::penalties;
  keep_setting(parameters::repeat, law.repeat);
  keep_setting(parameters::frequency, law.frequency);
  keep_setting(parameters::presence, law.presence);
  keep_setting(parameters::last_n, last_n);
  // States of format 1 have only those four, so the default adds nothing.
  if (!prompt) keep_unchecked_setting(0);
}

std::unique_ptr<Memory> Penalties::make_memory() const {
  return std::make_unique<TokenCounts>(last_n_, prompt_);
}

void Penalties::apply(Candidates& candidates) const {
  const internal::StageMemory<TokenCounts> seen(*this, candidates);
  // Returns whether the token was still in the running.
  const auto penalise = [&](Token token, int times) {
    const float logit = candidates.logit(token);
    if (logit > -INFINITY) candidates.set_logit(token, law_.penalised(logit, times));
    return logit > -INFINITY;
  };
  for (const auto [token, times] : seen->list()) penalise(token, times);

  const auto table = seen->table();
  for (std::size_t id = 0; id < table.size(); ++id) {
    if (table[id] == 0 || !penalise(static_cast<Token>(id), table[id])) continue;
    // The first edit has made a row of its own, in which the rest can be edited at once.
    if (const std::span<float> row = candidates.edited_row({}); !row.empty()) {
      const std::size_t end = std::min(table.size(), row.size());
      return penalise_row(row.subspan(id + 1), table.first(end).subspan(id + 1), law_);
    }
  }
}

void Penalties::lower(internal::Lowering& lowering) const {
  lowering.penalties(law_, last_n_, prompt_);
}

}  // namespace tauloop
