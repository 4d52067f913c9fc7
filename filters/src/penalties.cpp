#include <tauloop/filters/penalties.hpp>

#include "recall.hpp"

#include <tauloop/core/error.hpp>

#include <algorithm>
#include <climits>
#include <cmath>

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

  /// In the order of the ids, so that a step goes through the row once from end to end. They are in
  /// blocks of neighbouring ids, so that a new token moves few others.
  const std::vector<std::vector<Count>>& blocks() const { return blocks_; }

 private:
  Token just_before_window() const { return tokens_[tokens_.size() - 1 - window_]; }

  void change(Token token, int by) {
    const auto block = static_cast<std::size_t>(token) / 2048;
    if (block >= blocks_.size()) blocks_.resize(block + 1);
    std::vector<Count>& counts = blocks_[block];
    auto found = std::ranges::lower_bound(counts, token, {}, &Count::token);
    if (found == counts.end() || found->token != token) found = counts.insert(found, {token, 0});
    if ((found->times += by) == 0) counts.erase(found);
  }

  std::size_t window_;
  bool prompt_;
  std::vector<Token> tokens_;
  std::vector<std::vector<Count>> blocks_;
};

}  // namespace

Penalties::Penalties(PenaltyLaw law, int last_n, bool prompt)
    : law_(law), last_n_(last_n), prompt_(prompt) {
  require_range("repeat", law.repeat, FLT_MIN, 1e6);
  require_range("frequency", law.frequency, -1e6, 1e6);
  require_range("presence", law.presence, -1e6, 1e6);
  require_range("last_n", last_n, -1, INT_MAX);
}

std::unique_ptr<Memory> Penalties::make_memory() const {
  return std::make_unique<TokenCounts>(last_n_, prompt_);
}

std::vector<double> Penalties::settings() const {
  std::vector<double> all{law_.repeat, law_.frequency, law_.presence, static_cast<double>(last_n_)};
  if (!prompt_) all.push_back(0);  // Saved states name the usual case by those four alone.
  return all;
}

void Penalties::apply(Candidates& candidates) const {
  const internal::Recalled<TokenCounts> seen(*this, candidates);
  const PenaltyLaw law = law_;  // A local, which the stores to the row cannot alias.
  std::span<float> row;
  for (const auto& counts : seen->blocks()) {
    for (const auto [token, times] : counts) {
      if (!row.empty()) {
        float& logit = row[static_cast<std::size_t>(token)];
        logit = law.penalised(logit, times);
      } else if (const float logit = candidates.logit(token); logit > -INFINITY) {
        candidates.set_logit(token, law.penalised(logit, times));
        row = candidates.edited_row({});
      }
    }
  }
}

}  // namespace tauloop
