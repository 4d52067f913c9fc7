#pragma once
#include <tauloop/core/stage.hpp>

namespace tauloop {
struct TokenTexts;

/// Keeps the top token alone when it goes on quoting the prompt: when, with the two generated
/// tokens before it, it makes a phrase that the prompt has more often than the text has so far. At
/// a reply's second token, one is enough. Its first is always drawn freely. The model's earlier
/// replies do not count, and in a chat where it cannot find those, it does nothing.
class KeepQuotes final : public Stage {
 public:
  static StageDefinition definition();
  std::string_view name() const override { return "keep_quotes"; }
  void apply(Candidates& candidates) const override;
  std::unique_ptr<Memory> make_memory() const override;
  bool uses_vocabulary() const override { return true; }
  std::shared_ptr<const Stage> with_vocabulary(Vocabulary vocabulary) const override;

 private:
  std::shared_ptr<const TokenTexts> texts_;
};
}  // namespace tauloop
