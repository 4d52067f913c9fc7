#pragma once

#include <tauloop/internal/node.hpp>

#include <nlohmann/json.hpp>

namespace tauloop::internal {

using Json = nlohmann::ordered_json;

/// A document's values, typed as YAML's core schema types them.
Json to_json(const Node& node);

/// For a large file of data. Throws InputError past the limits of depth and size, and else what the
/// parser throws. Comments are allowed.
nlohmann::json parse_data(std::string_view text, const std::string& origin);

/// Bytes that are not UTF-8 become U+FFFD.
std::string dumped(const Json& json, int indent = -1);

}  // namespace tauloop::internal
