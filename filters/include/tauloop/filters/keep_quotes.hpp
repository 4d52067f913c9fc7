#pragma once

#include <tauloop/core/stage.hpp>

namespace tauloop {

/// Keeps the top token alone when it goes on quoting the prompt: when, with the two tokens before
/// it, it makes a 3-gram that the prompt has more often than the generated text has so far. For the
/// first two tokens after a prompt, it is enough that the prompt has the token.
///
/// A small model is often unsure while it copies a name, a number or a sentence, so any sampling
/// garbles some copies that greedy decoding gets right. This stage never favours a token that was
/// not first already, and it protects each part of the prompt once, so it cannot keep a loop going.
class KeepQuotes final : public Stage {
 public:
  std::string_view name() const override { return "keep_quotes"; }
  void apply(Candidates& candidates) const override;
  bool reads_history() const override { return true; }
  std::unique_ptr<Memory> make_memory() const override;
  void lower(internal::Lowering& lowering) const override;
};

}  // namespace tauloop
