#pragma once

// Work on JSON as text. A request that was parsed and written anew would have a schema's properties
// in another order, and so allow another reply.

#include "http/message.hpp"

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tauloop::server {

/// About how many keys and values a text has, whether or not it is valid JSON.
std::size_t count_values(std::string_view text);

/// Parses what another server sent. Gives null for bad JSON, and for JSON so deep or so large that
/// handling it could exhaust the stack, the memory or the time. An infinity is read as ±1e308, NaN
/// as null, and half a surrogate pair as U+FFFD.
Json parse_reply(std::string_view text);

/// The items of a valid list, or the members of a valid object.
std::vector<std::string_view> items_in(std::string_view text);

/// Changes some members of an object, and leaves the text of the others as it is.
class ObjectText {
 public:
  /// `text` must be a valid object, and must outlive this.
  explicit ObjectText(std::string_view text);

  /// The text of a member's value as it was given, or an empty one.
  std::string_view given(const std::string& name) const;

  void set(const std::string& name, const nlohmann::json& value);
  void set_text(const std::string& name, std::string value);
  void erase(const std::string& name);

  std::string text() const;

 private:
  std::vector<std::pair<std::string, std::string_view>> given_;
  std::map<std::string, std::string> changed_;  ///< An empty value erases the member.
};

}  // namespace tauloop::server
