#pragma once

#include <tauloop/core/stage.hpp>

#include <cstdint>

namespace tauloop {

struct LoopGuardOptions {
  enum class Action : std::uint8_t {
    steer,  ///< Lowers the tokens that would repeat, until the text has left its loop.
    stop,   ///< Changes nothing, and sets Step::should_stop.
    flag,   ///< Changes nothing.
  };

  Action action = Action::steer;
  int patience = 80;  ///< About how many tokens of a loop's third turn go by before the alarm.
  /// Watches from the start as closely as after a first alarm. That also ends loose circling, but
  /// steers most sound text too, so it is only for text that need not repeat anything.
  bool strict = false;
};

/// Watches the generated tokens for a loop, and does nothing at all until it finds one. While its
/// alarm is up, steps have Step::looping set. A new prompt starts it afresh. docs/loop_guard.md
/// gives the rule, and how well it works.
///
/// Put it before any cut or temperature, since it must be able to change which token is first.
class LoopGuard final : public Stage {
 public:
  explicit LoopGuard(const LoopGuardOptions& options = {});
  std::string_view name() const override { return "loop_guard"; }
  void apply(Candidates& candidates) const override;
  bool reads_history() const override { return true; }
  std::unique_ptr<Memory> make_memory() const override;
  void lower(internal::Lowering& lowering) const override;

 private:
  LoopGuardOptions options_;
};

}  // namespace tauloop
