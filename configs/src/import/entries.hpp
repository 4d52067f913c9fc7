#pragma once

#include "engines.hpp"

#include <map>
#include <string>

namespace tauloop::internal::importing {

/// Where a file's settings are, whichever engine reads them.
struct Entries {
  /// By the table's spelling, or else by the lower-case key. Those of wrappers are among them.
  std::map<std::string, const Node*> by_key;

  /// Whether the file was sent to an engine as it is, and not through a front end.
  bool is_request = false;

  /// Each key that looks like a sampling setting and is not read, with the reason.
  Names unread_keys;

  bool contains(const std::string& key) const { return by_key.contains(key); }
  bool has_a_setting() const;
};

/// Takes the settings at the top of the document or, if there are none, from the one map within it
/// that has some. `section` names that map where there are several.
Entries entries_in(const Node& document, const std::string& section);

/// Null, false, 0 or empty.
bool is_blank(const Node& value);

}  // namespace tauloop::internal::importing
