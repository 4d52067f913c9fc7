#pragma once

#include <tauloop/core/stage.hpp>

namespace tauloop {

namespace internal {
struct TokenTexts;
}

/// Keeps the top token alone when it goes on quoting the prompt: when, with the two generated
/// tokens before it, it makes a phrase that the prompt has more often than the text has so far. At
/// a reply's second token, one is enough. Its first is always drawn freely.
///
/// A small model is often unsure while it copies a name, a number or a sentence, so any sampling
/// garbles some copies that greedy decoding gets right. This stage never favours a token that was
/// not first already, and it protects each part of the prompt once, so it cannot keep a loop going.
/// With the vocabulary it finds the model's earlier replies by the chat template's marks, and does
/// not protect those, since a chat that has begun to echo itself would then never stop.
class KeepQuotes final : public Stage {
 public:
  std::string_view name() const override { return "keep_quotes"; }
  void apply(Candidates& candidates) const override;
  bool reads_history() const override { return true; }
  std::unique_ptr<Memory> make_memory() const override;
  void lower(internal::Lowering& lowering) const override;
  bool uses_vocabulary() const override { return true; }
  std::shared_ptr<const Stage> with_vocabulary(Vocabulary vocabulary) const override;

 private:
  std::shared_ptr<const internal::TokenTexts> texts_;
};

}  // namespace tauloop
