#pragma once

#include <tauloop/core/candidates.hpp>
#include <tauloop/core/component.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

namespace tauloop::internal {

/// Makes a new memory for the stage, and gives it these tokens.
inline std::unique_ptr<Memory> memory_of(const Component& stage, std::span<const Token> history,
                                         std::size_t prompt_length) {
  std::unique_ptr<Memory> memory = stage.make_memory();
  for (std::size_t i = 0; i < history.size(); ++i) memory->add({history[i], i < prompt_length});
  return memory;
}

/// A built-in stage's memory. When a user's stage calls a built-in one, the sequence has none for
/// it, so one is made for this step from the history.
template <class Kind>
class StageMemory {
 public:
  StageMemory(const Component& stage, Candidates& candidates) : memory_(candidates.memory<Kind>()) {
    if (memory_ != nullptr) return;
    made_ = memory_of(stage, candidates.history(), candidates.prompt_length());
    memory_ = static_cast<const Kind*>(made_.get());
  }

  const Kind& operator*() const { return *memory_; }
  const Kind* operator->() const { return memory_; }

 private:
  const Kind* memory_;
  std::unique_ptr<Memory> made_;
};

}  // namespace tauloop::internal
