#include "json_cursor.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/json.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::lists {
namespace {

using nlohmann::json;

bool is_white_space(char letter) {
  return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
}

}  // namespace

/// The byte this far into what is held, or 0 past the end.
inline char JsonCursor::at(std::size_t offset) {
  const std::string_view held = input_.hold(offset + 1);
  return offset < held.size() ? held[offset] : '\0';
}

/// Returns `start` if no comment begins there.
std::size_t JsonCursor::after_comment(std::size_t start) {
  if (at(start) == '#') return input_.hold_line(start, true);
  if (at(start) != '/') return start;
  if (at(start + 1) == '/') return input_.hold_line(start, true);
  if (at(start + 1) != '*') return start;
  for (std::size_t end = start + 2; at(end) != 0; ++end) {
    if (at(end) == '*' && at(end + 1) == '/') return end + 2;
  }
  throw InputError(place_of(start) + ": not valid JSON: the comment is never closed");
}

/// A string that is never closed ends before its line does.
std::size_t JsonCursor::after_string(std::size_t start) {
  for (std::size_t end = start + 1;; ++end) {
    const char letter = at(end);
    if (letter == '"') return end + 1;
    if (letter == '\n' || letter == 0) return end;
    if (letter == '\\' && at(end + 1) != 0) ++end;
  }
}

std::optional<std::size_t> JsonCursor::after_value(std::size_t start, bool only_if_short) {
  std::size_t end = start;
  if (at(start) == '"') return after_string(start);
  if (at(start) != '[' && at(start) != '{') {
    constexpr std::string_view marks = ",:]}/";
    while (at(end) != 0 && !is_white_space(at(end)) && marks.find(at(end)) == marks.npos) ++end;
    return std::max(end, start + 1);
  }
  for (std::size_t depth = 0; at(end) != 0;) {
    if (only_if_short && end > look_ahead_bytes && !input_.holds_the_rest()) return std::nullopt;
    const char letter = at(end);
    if (letter == '"') {
      const std::size_t opening = end;
      end = after_string(opening);
      if (end == opening + 1 || at(end - 1) != '"') break;
    } else {
      end = letter == '/' ? std::max(end + 1, after_comment(end)) : end + 1;
      if (letter == '[' || letter == '{') ++depth;
      if ((letter == ']' || letter == '}') && --depth == 0) break;
    }
  }
  return end;
}

std::string JsonCursor::place_of(std::size_t offset) const {
  const auto lines = std::ranges::count(input_.held().substr(0, offset), '\n');
  return fmt::format("{}:{}", input_.name(), input_.line() + static_cast<std::uint64_t>(lines));
}

json JsonCursor::parse(std::size_t start, std::size_t end) const {
  try {
    return internal::parse_data(input_.held().substr(start, end - start), "");
  } catch (const json::exception& error) {
    const auto* syntax = dynamic_cast<const json::parse_error*>(&error);
    const std::string begun = place_of(start);
    const std::string place = syntax != nullptr ? place_of(start + syntax->byte - 1) : begun;
    throw InputError(fmt::format("{}: not valid JSON: {}{}", place, cause_of(error),
                                 place == begun ? "" : ", in the value that begins at " + begun));
  } catch (const InputError& past_limit) {
    throw InputError(place_of(start) + past_limit.what());
  }
}

char JsonCursor::next() {
  for (;;) {
    std::size_t count = is_white_space(at(0)) ? 1 : after_comment(0);
    // Files that were joined each bring their byte order mark.
    if (input_.held().starts_with("\xEF\xBB\xBF")) count = 3;
    if (count == 0) return at(0);
    input_.skip(count);
  }
}

json JsonCursor::value() {
  if (next() == 0) refuse_next("a value");
  const std::size_t end = after_value(0, false).value_or(0);
  json taken = parse(0, end);
  input_.skip(end);
  return taken;
}

std::optional<json> JsonCursor::short_value() {
  next();
  return after_value(0, true) ? std::optional(value()) : std::nullopt;
}

json JsonCursor::first_entry() {
  next();
  std::size_t start = 1;
  while (is_white_space(at(start)) || after_comment(start) > start)
    start = std::max(start + 1, after_comment(start));
  if (at(start) == ']' || at(start) == 0) return {};
  return parse(start, after_value(start, false).value_or(0));
}

/// A comma may follow the last entry, as people type it.
void JsonCursor::for_each_until(char closing, const std::function<void()>& take) {
  next();
  input_.skip(1);
  while (next() != closing) {
    take();
    if (next() == closing) break;
    if (next() != ',') refuse_next(fmt::format("',' or '{}'", closing));
    input_.skip(1);
  }
  input_.skip(1);
}

void JsonCursor::for_each_entry(const std::function<void()>& take) { for_each_until(']', take); }

void JsonCursor::for_each_member(const std::function<void(const std::string&)>& take) {
  for_each_until('}', [&] {
    if (next() != '"') refuse_next("a key in quotes");
    const std::string key = value();
    if (next() != ':') refuse_next("':'");
    input_.skip(1);
    take(key);
  });
}

void JsonCursor::refuse_next(std::string_view expected) {
  const bool ended = next() == 0;
  throw InputError(fmt::format("{}:{}: not valid JSON: {}expected {}", input_.name(), input_.line(),
                               ended ? "it is cut short; " : "", expected));
}

std::string cause_of(const json::exception& error) {
  std::string_view message = error.what();
  message = message.substr(0, message.find("; last read"));
  const std::size_t dash = message.find(" - ");
  return std::string(message.substr(dash != message.npos ? dash + 3 : message.find(' ') + 1, 200));
}

}  // namespace tauloop::lists
