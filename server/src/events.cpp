#include "events.hpp"

#include <tauloop/io/strings.hpp>

#include <utility>

namespace tauloop::server {
namespace {

/// `raw` ends in a line end.
Event event_in(std::string raw) {
  Event event{.raw = std::move(raw)};
  std::string data;
  for (std::string_view rest = event.raw; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1)) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    if (line.starts_with("event:")) event.name = internal::trimmed(line.substr(6));
    if (line.starts_with("data:")) data.append(line.substr(5)) += '\n';
  }
  if (Json parsed = Json::parse(data, nullptr, false); parsed.is_object())
    event.data = std::move(parsed);
  return event;
}

}  // namespace

std::string Event::text() const {
  if (!raw.empty()) return raw;
  return (name.empty() ? "" : "event: " + name + "\n") + "data: " + internal::dumped(data) + "\n\n";
}

void EventReader::add(std::string_view bytes) {
  pending_.erase(0, start_).append(bytes);
  searched_ -= std::exchange(start_, 0);
}

std::optional<Event> EventReader::next() {
  for (std::size_t end; (end = pending_.find('\n', searched_)) != pending_.npos;) {
    const bool is_blank = end == searched_ || (end == searched_ + 1 && pending_[searched_] == '\r');
    searched_ = end + 1;
    if (!is_blank) continue;
    const std::size_t start = std::exchange(start_, searched_);
    return event_in(pending_.substr(start, start_ - start));
  }
  return std::nullopt;
}

}  // namespace tauloop::server
