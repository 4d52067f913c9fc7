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

/// The keys under which a setting of the table's `lacking` is saved.
Names spellings_of_lacking(const Node& setting);

/// In lower case, with nothing between its words: topK, top-k and TOP_K are all "topk".
std::string squashed(std::string_view key);

/// The table's spelling of a key that is typed in any usual way, or nothing if it has none.
std::string known_spelling(std::string_view key);

/// The setting in the table's `spellings` that has this one, or nothing.
std::string setting_spelled(const std::string& spelling);

/// Whether it is a setting's key, known or not.
bool looks_like_setting(std::string_view key);

/// A key from the file, cut short and without what could break out of a comment.
std::string printable(std::string_view key);

}  // namespace tauloop::internal::importing
