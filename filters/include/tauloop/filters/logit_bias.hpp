#pragma once

#include <tauloop/core/stage.hpp>
#include <tauloop/filters/token_name.hpp>

#include <utility>

namespace tauloop {

using Biases = std::vector<std::pair<TokenName, double>>;

using ListBiases = std::vector<std::pair<TokenList, double>>;

/// Adds a number to some tokens' logits; -inf bans. A text stands for the token that spells it.
///
/// A text that no one token spells, or a list of ids, is a phrase. Its bias goes to each token that
/// would complete it, so a banned phrase is never written, although it may be begun.
class LogitBias final : public Stage {
 public:
  explicit LogitBias(Biases biases, const ListBiases& lists = {});

  std::string_view name() const override { return "logit_bias"; }
  void apply(Candidates& candidates) const override;
  bool reads_history() const override { return phrases_ != nullptr; }
  std::vector<double> settings() const override;
  bool needs_vocabulary() const override;
  std::shared_ptr<const Stage> with_vocabulary(Vocabulary vocabulary) const override;
  void check(int vocab_size) const override;
  void lower(internal::Lowering& lowering) const override;

  /// Those of single tokens, in order, each token once.
  const Biases& biases() const { return biases_; }

  /// Only a ban makes a logit infinite, and nothing revives one that is.
  TAULOOP_PORTABLE static float biased(float logit, float bias) {
    return logit < -FLT_MAX || bias < -FLT_MAX ? numerics::min(logit, bias)
                                               : numerics::clamp(logit + bias, -FLT_MAX, FLT_MAX);
  }

 private:
  void apply_to_phrases(Candidates& candidates) const;

  Biases biases_;
  std::shared_ptr<const internal::Phrases> phrases_;
  std::vector<double> phrase_biases_;  ///< By the phrase's number.
};

}  // namespace tauloop
