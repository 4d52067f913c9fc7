#include "http/events.hpp"

#include "http/json_text.hpp"

#include <tauloop/io/strings.hpp>

#include <utility>

namespace tauloop::server {
namespace {

/// Ollama's last event has an id for each token of the context.
constexpr std::size_t max_event_bytes = 32 << 20;

/// `raw` ends in a line end.
Event event_in(std::string raw, Framing framing) {
  Event event{.raw = std::move(raw)};
  std::string data = framing == Framing::lines ? event.raw : "";
  for (std::string_view rest = event.raw; framing == Framing::events && !rest.empty();
       rest.remove_prefix(rest.find('\n') + 1)) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (line.starts_with("event:")) event.name = internal::trimmed(line.substr(6));
    if (line.starts_with("data:")) data.append(line.substr(5)) += '\n';
  }
  if (Json parsed = parse_reply(data); parsed.is_object()) {
    event.data = std::move(parsed);
  } else if (const std::string_view text = internal::trimmed(data);
             text.empty() || text == "null" || event.name == "ping") {
    event.kind = Event::Kind::comment;
  } else {
    event.kind = text == "[DONE]" ? Event::Kind::done : Event::Kind::nonsense;
  }
  return event;
}

}  // namespace

Framing framing_of(const Response& head) {
  const std::string type = internal::lower_case(head.headers.get("content-type"));
  if (head.status != 200) return Framing::none;
  if (type.starts_with("text/event-stream")) return Framing::events;
  return type.starts_with("application/x-ndjson") ? Framing::lines : Framing::none;
}

/// Ollama's clients cannot read an empty line, but JSON may begin with spaces.
std::string_view sign_of_life(Framing framing) {
  if (framing == Framing::none) return "";
  return framing == Framing::events ? ":\n\n" : " ";
}

std::string Event::text(Framing framing) const {
  if (!raw.empty()) return raw;
  if (framing == Framing::lines) return internal::dumped(data) + "\n";
  return (name.empty() ? "" : "event: " + name + "\n") + "data: " + internal::dumped(data) + "\n\n";
}

void EventReader::add(std::string_view bytes) {
  pending_.erase(0, start_).append(bytes);
  line_ -= start_;
  searched_ -= std::exchange(start_, 0);
  if (pending_.size() > max_event_bytes)
    throw RequestError(502, "an event of the upstream's is past the limit of 32 MiB");
  if (!bytes.empty() || pending_.empty()) return;
  // Some servers leave out the last line ends.
  if (!pending_.ends_with('\n')) pending_ += '\n';
  if (framing_ == Framing::events) pending_ += '\n';
}

std::optional<Event> EventReader::next() {
  for (std::size_t end; (end = pending_.find('\n', searched_)) != pending_.npos;) {
    const bool is_blank = end == line_ || (end == line_ + 1 && pending_[line_] == '\r');
    line_ = searched_ = end + 1;
    if (!is_blank && framing_ == Framing::events) continue;
    const std::size_t start = std::exchange(start_, line_);
    return event_in(pending_.substr(start, start_ - start), framing_);
  }
  searched_ = pending_.size();
  return std::nullopt;
}

}  // namespace tauloop::server
