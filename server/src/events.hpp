#pragma once

// Server-sent events, as streams of generated text use them.

#include "message.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace tauloop::server {

struct Event {
  std::string name = {};  ///< Its `event` field, or empty.
  Json data = {};         ///< Null unless its data is a JSON object.
  std::string raw = {};   ///< As it came, with the blank line. Clear it after a change to the rest.

  std::string text() const;
};

class EventReader {
 public:
  void add(std::string_view bytes);

  /// The next event that has come whole.
  std::optional<Event> next();

 private:
  std::string pending_;
  std::size_t start_ = 0;     ///< Of the event that is being read.
  std::size_t searched_ = 0;  ///< The start of its first line that has not been looked at.
};

}  // namespace tauloop::server
