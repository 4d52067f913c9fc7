#pragma once

// The table of engines.yaml, which says what each of its keys means.

#include <tauloop/internal/node.hpp>
#include <tauloop/internal/settings.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace tauloop::internal::importing {

const Node& table();

/// The entry, or a null one.
const Node& at(const Node& map, std::string_view key);

/// A list's texts, a lone value's, or none for null.
Names texts_of(const Node& node);

inline bool among(const Names& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

/// Throws InputError for a name that is no engine's.
const Node& engine_named(const std::string& name);

/// A Modelfile's parameters, as a map. The last of a repeated one counts, as in Ollama.
Node parse_modelfile(std::string_view text, const std::string& origin);

}  // namespace tauloop::internal::importing
