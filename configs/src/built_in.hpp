#pragma once

#include <tauloop/configs/registry.hpp>

#include <memory>
#include <string>
#include <utility>

namespace tauloop::internal {

using StagePointer = std::shared_ptr<const Stage>;

inline int whole(const Values& values, const std::string& name) {
  return static_cast<int>(values.integer(name));
}

template <class Made, class... Arguments>
StagePointer make_if(bool on, Arguments&&... arguments) {
  return on ? std::make_shared<Made>(std::forward<Arguments>(arguments)...) : nullptr;
}

/// Adds the built-in stages that change logits, in the order in which they run.
void add_edits(Registry& registry);

}  // namespace tauloop::internal
