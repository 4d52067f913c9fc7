#pragma once

#include <tauloop/internal/node.hpp>
#include <tauloop/io/json.hpp>

namespace tauloop::internal {

/// A document's values, typed as YAML's core schema types them.
Json to_json(const Node& node);

}  // namespace tauloop::internal
