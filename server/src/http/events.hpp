#pragma once

// The events of a stream of generated text.

#include "http/message.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tauloop::server {

enum class Framing : std::uint8_t {
  none,    ///< The body is no stream of events.
  events,  ///< Server-sent events.
  lines,   ///< A JSON object on each line, as Ollama sends them.
};

Framing framing_of(const Response& head);

/// Bytes that may stand between two events, and that clients pass over.
std::string_view sign_of_life(Framing framing);

struct Event {
  enum class Kind : std::uint8_t {
    object,    ///< Only this has `data`.
    comment,   ///< It says nothing. llama-server sends some whose data is null.
    done,      ///< OpenAI's mark for the end of a stream.
    nonsense,  ///< Its data is no JSON object.
  };

  Kind kind = Kind::object;
  std::string name = {};  ///< Its `event` field, or empty.
  Json data = {};
  std::string raw = {};  ///< As it came, with its line ends. Clear it after a change to the rest.

  bool is_error() const { return name == "error" || !field_of(data, "error").is_null(); }
  std::string text(Framing framing) const;
};

class EventReader {
 public:
  explicit EventReader(Framing framing) : framing_(framing) {}

  /// No bytes mean that the stream has ended. Throws RequestError if an event grows past the limit.
  void add(std::string_view bytes);

  /// The next event that has come whole.
  std::optional<Event> next();

 private:
  Framing framing_;
  std::string pending_;
  std::size_t start_ = 0;     ///< Of the event that is being read.
  std::size_t line_ = 0;      ///< The start of its last line.
  std::size_t searched_ = 0;  ///< That line does not end before this.
};

/// Calls `take` with each event that `read_part` gives, and `then` after each part.
template <class Source, class Take, class Then>
void read_events(Source& source, Take take, Then then) {
  EventReader reader(framing_of(source.head()));
  for (bool has_more = true; has_more;) {
    const std::string part = source.read_part();
    has_more = !part.empty();
    reader.add(part);
    while (std::optional<Event> event = reader.next()) take(*std::move(event));
    then();
  }
}

}  // namespace tauloop::server
