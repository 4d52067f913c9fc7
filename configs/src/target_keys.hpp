#pragma once

// `tau: auto`, `schedule` and `sections`: the keys that move the tau of any controller that has
// one.

#include <tauloop/configs/registry.hpp>
#include <tauloop/core/targets.hpp>
#include <tauloop/internal/json.hpp>
#include <tauloop/internal/keys.hpp>
#include <tauloop/internal/node.hpp>

namespace tauloop::internal {

/// The keys of a kind of controller: its own options, and these if it can take them.
Keys keys_of(const ControllerDefinition& definition);

struct TakenTargets {
  Targets targets;
  Json settings = Json::object();  ///< The keys that were given, as a config's JSON has them.
};

/// Reads them, and takes them out of the controller's map, so that only its own options are left.
TakenTargets take_targets(Node& controller, const ControllerDefinition& definition);

}  // namespace tauloop::internal
