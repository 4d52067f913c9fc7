#include "http/json_text.hpp"

#include <tauloop/io/strings.hpp>

#include <algorithm>

namespace tauloop::server {
namespace {

/// Calls `visit` with the place of each bracket, comma and colon outside strings, until that
/// returns false. Returns whether it never did.
template <class Visit>
bool visit_marks(std::string_view text, Visit visit) {
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (letter == '\\') ++at;
    } else if (std::string_view("[]{},:").find(letter) != text.npos && !visit(at)) {
      return false;
    }
  }
  return true;
}

bool opens(char mark) { return mark == '[' || mark == '{'; }
bool closes(char mark) { return mark == ']' || mark == '}'; }

std::string compact(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::size_t count_values(std::string_view text) {
  std::size_t values = 1;
  visit_marks(text, [&](std::size_t at) {
    if (!closes(text[at])) ++values;
    return true;
  });
  return values;
}

Json parse_reply(std::string_view text) {
  constexpr std::size_t most_levels = 128;
  constexpr std::size_t most_marks = 32'000'000;
  // Json keeps the order of keys, and so compares each new one with all that its object has.
  constexpr std::size_t most_comparisons = 1'000'000'000;
  std::vector<std::size_t> keys;  // Of each open object.
  std::size_t marks = 0;
  std::size_t comparisons = 0;
  const bool is_within_limits = visit_marks(text, [&](std::size_t at) {
    if (opens(text[at])) keys.push_back(0);
    if (keys.empty()) return false;
    if (text[at] == ':') comparisons += keys.back()++;
    if (closes(text[at])) keys.pop_back();
    return keys.size() <= most_levels && ++marks <= most_marks && comparisons <= most_comparisons;
  });
  Json value = is_within_limits ? Json::parse(text, nullptr, false) : Json();
  return value.is_discarded() ? Json() : std::move(value);
}

std::vector<std::string_view> items_in(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t level = 0;
  std::size_t start = 0;
  visit_marks(text, [&](std::size_t at) {
    if (opens(text[at]) && ++level == 1) start = at + 1;
    if (level == 1 && (text[at] == ',' || closes(text[at]))) {
      const std::string_view item = internal::trimmed(text.substr(start, at - start));
      if (!item.empty()) items.push_back(item);
      start = at + 1;
    }
    return !closes(text[at]) || --level > 0;
  });
  return items;
}

ObjectText::ObjectText(std::string_view text) {
  for (const std::string_view member : items_in(text)) {
    visit_marks(member, [&](std::size_t colon) {
      given_.emplace_back(nlohmann::json::parse(member.substr(0, colon)).get<std::string>(),
                          member.substr(colon + 1));
      return false;
    });
  }
}

std::string_view ObjectText::given(const std::string& name) const {
  // Of a repeated key, the last counts.
  const auto found = std::find_if(given_.rbegin(), given_.rend(),
                                  [&](const auto& member) { return member.first == name; });
  return found != given_.rend() ? found->second : "";
}

void ObjectText::set(const std::string& name, const nlohmann::json& value) {
  set_text(name, compact(value));
}

void ObjectText::set_text(const std::string& name, std::string value) {
  changed_[name] = std::move(value);
}

void ObjectText::erase(const std::string& name) { changed_[name].clear(); }

std::string ObjectText::text() const {
  std::string text = "{";
  const auto add = [&](const std::string& name, std::string_view value) {
    text.append(text.size() > 1 ? "," : "").append(compact(name)).append(":").append(value);
  };
  for (const auto& [name, value] : given_) {
    if (!changed_.contains(name)) add(name, value);
  }
  for (const auto& [name, value] : changed_) {
    if (!value.empty()) add(name, value);
  }
  return text += '}';
}

}  // namespace tauloop::server
