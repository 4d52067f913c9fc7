#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::internal {

/// Changes ASCII letters only.
std::string lower_case(std::string_view text);

/// Without the spaces, tabs and line ends at either end.
std::string_view trimmed(std::string_view text);

/// The parts between the separators. Each is trimmed, and the empty ones are left out.
std::vector<std::string> split(std::string_view text, char separator);

/// An environment variable's value, which is empty if it is not set.
std::string environment(const char* name);

/// "1 run" or "2 runs", for a noun that takes a plain s.
std::string counted(std::size_t count, std::string_view noun);

/// The value of an enumeration that `names` lists in order, or nothing if `name` is not there.
template <class Enum>
std::optional<Enum> named(const std::vector<std::string>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace tauloop::internal
