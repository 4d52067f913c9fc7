#pragma once

#include <tauloop/core/stage.hpp>
#include <tauloop/loops/loop_detector.hpp>

#include <cstdint>
#include <memory>

namespace tauloop {

class Pipeline;

namespace internal {
struct TokenTexts;
}

struct LoopGuardOptions {
  enum class Action : std::uint8_t {
    rewind,  ///< Sets Step::rewind, to have the loop taken out. Until the host does so, it steers.
    steer,   ///< Lowers the tokens that would go on with the loop, until the text has left it.
    stop,    ///< Changes nothing, and sets Step::should_stop.
    flag,    ///< Changes nothing.
  };

  /// In one reply. Past either, the guard only steers.
  static constexpr int most_rewinds = 8;
  static constexpr int most_discarded_tokens = 32'768;

  Action action = Action::rewind;
  int patience = LoopDetector::default_patience;  ///< Every limit grows in proportion to it.
  /// Raises the alarm as soon as a few words in a row have come before. That also ends loose
  /// circling, but steers much sound text too, so it is only for text that need not repeat
  /// anything.
  bool strict = false;
  /// For `tauloop serve`: a reply or a tool call that comes this many times in a row is written
  /// again, differently. 0 is never.
  int turns = 0;

  bool steers() const { return action == Action::steer || action == Action::rewind; }
};

/// Runs a LoopDetector over the generated text, and does nothing at all until that finds a loop.
/// While its alarm is up, steps have Step::looping set. A new prompt starts it afresh.
/// docs/loop_guard.md gives the rules, and how well they work.
///
/// Give it the vocabulary. With ids alone it cannot tell a sentence from a grid, so it lets a loop
/// run for thousands of tokens.
///
/// Put it before any cut or temperature, since it must be able to change which token is first.
class LoopGuard final : public Stage {
 public:
  explicit LoopGuard(const LoopGuardOptions& options = {});
  const LoopGuardOptions& options() const { return options_; }
  std::string_view name() const override { return "loop_guard"; }
  void apply(Candidates& candidates) const override;
  bool reads_history() const override { return true; }
  bool uses_vocabulary() const override { return true; }
  std::shared_ptr<const Stage> with_vocabulary(Vocabulary vocabulary) const override;
  std::unique_ptr<Memory> make_memory() const override;
  void lower(internal::Lowering& lowering) const override;

 private:
  LoopGuardOptions options_;
  std::shared_ptr<const internal::TokenTexts> texts_;
};

/// A pipeline's guard, or null if it has none.
const LoopGuard* find_guard(const Pipeline& pipeline);

}  // namespace tauloop
