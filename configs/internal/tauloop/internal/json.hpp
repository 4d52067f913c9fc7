#pragma once

#include <tauloop/internal/node.hpp>
#include <tauloop/io/json.hpp>

namespace tauloop::internal {

/// A document's values, typed as YAML's core schema types them.
Json to_json(const Node& node);

/// The reverse. Errors will say that each value was written `where`.
Node to_node(const Json& json, const std::string& where);

}  // namespace tauloop::internal
