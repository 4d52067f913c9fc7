#include "entries.hpp"

#include <fmt/format.h>

namespace tauloop::internal::importing {
namespace {

bool listed_in(std::string_view list, const std::string& key) {
  return at(table(), list).children.end() !=
         std::ranges::find(at(table(), list).children, lower_case(key), &Node::text);
}

bool is_wrapper(const Node& entry) {
  return entry.kind == Node::Kind::map && listed_in("wrappers", entry.key);
}

/// A seed alone does not count, since all kinds of file have one.
bool holds_settings(const Node& map, std::string_view other_than = "seed") {
  return map.kind == Node::Kind::map && std::ranges::any_of(map.children, [&](const Node& entry) {
           const std::string setting = setting_spelled(known_spelling(entry.key));
           return (!setting.empty() && setting != "seed" && setting != other_than) ||
                  (is_wrapper(entry) && holds_settings(entry));
         });
}

/// Searches have a top_k too. So a map with no other setting needs a name such as "sampler".
bool may_be_a_search(const Node& map) {
  return listed_in("searches", map.key) ||
         (!holds_settings(map, "top_k") && !is_wrapper(map) && !looks_like_setting(map.key));
}

/// A list's entry goes by its "name", or else by its number.
std::string path_to(const Node& parent, const std::string& path, const Node& child) {
  std::string step = child.key;
  if (parent.kind == Node::Kind::list) {
    step = at(child, "name").text;
    if (step.empty()) step = std::to_string(&child - parent.children.data() + 1);
  }
  // Text that was only mistaken for YAML has whole sentences for keys, and they may be private.
  if (parent.kind == Node::Kind::map && std::ranges::count(step, ' ') > 2) step = "a line";
  return printable(path.empty() ? step : path + "." + step);
}

using Places = std::vector<std::pair<std::string, const Node*>>;

void find_places(const Node& node, const std::string& path, Places& places) {
  for (const Node& child : node.children) {
    if (child.children.empty() || listed_in("contents", child.key)) continue;
    if (holds_settings(child) && !(is_wrapper(child) && holds_settings(node) && !path.empty()))
      places.emplace_back(path_to(node, path, child), &child);
    find_places(child, path_to(node, path, child), places);
  }
}

const Node& chosen_place(const Node& document, const std::string& section) {
  if (section.empty() && holds_settings(document)) return document;
  Places places;
  find_places(document, "", places);
  if (section.empty())
    std::erase_if(places, [](const auto& place) { return may_be_a_search(*place.second); });
  if (section.empty() && places.empty()) return document;
  Names names;
  for (const auto& [path, place] : places) {
    if (names.size() < 10) names.push_back(path);
  }
  std::erase_if(places, [&](const auto& place) {
    return !section.empty() && place.first != printable(section) && place.second->key != section &&
           at(*place.second, "name").text != section;
  });
  if (places.size() == 1) return *places[0].second;
  if (names.empty()) document.fail("it has no sections, so leave out --section");
  document.fail(
      fmt::format("{}; choose one with --section: {}",
                  places.empty() ? "it has no such section" : "it has settings in several places",
                  fmt::join(names, ", ")));
}

void collect(const Node& map, Entries& entries) {
  std::map<std::string, const Node*> here;
  for (const Node& entry : map.children) {
    std::string key = lower_case(entry.key);
    if (parse_number<int>(key))
      entry.fail("a key is a number; if a comma before it is a decimal comma, write a point");
    // An engine reads only the exact key, so in a request another spelling is reported as unread.
    if (const std::string known = known_spelling(key); !known.empty() && !entries.is_request)
      key = known;
    if (!here.emplace(key, &entry).second)
      entry.fail(fmt::format("'{}' is repeated; keep one", printable(key)));
    if (entry.kind != Node::Kind::map || key != "preset") entries.by_key[key] = &entry;
  }
  for (const auto& [key, entry] : here) {
    if (is_wrapper(*entry)) collect(*entry, entries);
  }
}

bool same_value(const Node& one, const Node& other) {
  const auto number = parse_number<double>(one.text);
  return (one.text == other.text || (number && number == parse_number<double>(other.text))) &&
         std::ranges::equal(one.children, other.children, [](const Node& a, const Node& b) {
           return a.key == b.key && same_value(a, b);
         });
}

/// Whether it has a setting with a number, as in `--temp 0.7`, `TOP_K=20` or `{"min_p": 0.1}`.
bool spells_a_setting(std::string_view text) {
  constexpr std::string_view in_key = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-";
  for (std::size_t start = text.find_first_of(in_key); start != text.npos;) {
    const std::size_t end = std::min(text.find_first_not_of(in_key, start), text.size());
    const std::size_t value = std::min(text.find_first_not_of(" \"':=\\", end), text.size());
    std::string_view key = text.substr(start, end - start);
    if (key.starts_with("LLAMA_ARG_")) key.remove_prefix(std::string_view("LLAMA_ARG_").size());
    const bool is_flag = key.starts_with("--");
    const bool has_number = text.substr(end, value - end).find_first_of(":=") != text.npos &&
                            value < text.size() && text[value] >= '0' && text[value] <= '9';
    if ((is_flag || has_number) && !setting_spelled(known_spelling(key)).empty()) return true;
    start = text.find_first_of(in_key, end);
  }
  return false;
}

/// As in top_k, topN or top_k_reranker.
bool is_count_of_results(const std::string& key) {
  return squashed(key).starts_with("topk") || squashed(key).starts_with("topn");
}

class UnreadKeyFinder {
 public:
  explicit UnreadKeyFinder(Entries& entries) : entries_(entries) {}

  void search(const Node& node, const std::string& path) {
    const bool is_a_search = listed_in("searches", node.key);
    for (const Node& child : node.children) {
      if (is_a_search && is_count_of_results(child.key)) continue;
      if (const std::string reason = reason_to_report(child); !reason.empty()) {
        report(fmt::format("{} ({})", path_to(node, path, child), reason));
      } else if (!child.children.empty() && !listed_in("contents", child.key)) {
        search(child, path_to(node, path, child));
      }
    }
  }

 private:
  std::string reason_to_report(const Node& entry) const {
    const std::string spelling = known_spelling(entry.key);
    const auto read = entries_.by_key.find(spelling);
    if (read != entries_.by_key.end() &&
        (read->second == &entry || same_value(*read->second, entry)))
      return "";
    if (entry.kind == Node::Kind::null) return "";
    if (!setting_spelled(spelling).empty()) {
      return spelling == "seed"
                 ? ""
                 : "it is in another place or spelling than the settings that were read";
    }
    if (entry.kind == Node::Kind::map) {
      const std::string& named = at(entry, at(entry, "key").text.empty() ? "name" : "key").text;
      if (entry.find("value") != nullptr && looks_like_setting(named))
        return printable(named) + ", as a name beside a value, which is not read";
      // It is one setting, as in "mirostat_sampling": {"version": 2}, or a group of them.
      return looks_like_setting(entry.key) && !is_wrapper(entry) && !holds_settings(entry) &&
                     !is_blank(entry)
                 ? unknown
                 : "";
    }
    if (!listed_in("contents", entry.key) &&
        (spells_a_setting(entry.text) || spells_a_setting(entry.key)))
      return "its text has settings of its own; save those as a file, and import that";
    // Text under such a key is mostly something else, as in "temp_dir": "/tmp".
    const bool is_text = entry.kind == Node::Kind::scalar && !parse_number<double>(entry.text) &&
                         lower_case(entry.text) != "true";
    const bool is_choice = squashed(entry.key).find("sampl") != std::string::npos;
    return looks_like_setting(entry.key) && !is_blank(entry) && (!is_text || is_choice) ? unknown
                                                                                        : "";
  }

  void report(std::string key) {
    constexpr std::size_t most_reported = 50;
    if (entries_.unread_keys.size() < most_reported) entries_.unread_keys.push_back(std::move(key));
    if (entries_.unread_keys.size() == most_reported)
      entries_.unread_keys.emplace_back("and perhaps more");
  }

  static constexpr const char* unknown = "it looks like a sampling setting, but is not a known one";
  Entries& entries_;
};

}  // namespace

bool Entries::has_a_setting() const {
  return std::ranges::any_of(by_key, [](const auto& entry) {
    return !setting_spelled(known_spelling(entry.first)).empty();
  });
}

bool is_blank(const Node& value) {
  return value.children.empty() && (value.text.empty() || lower_case(value.text) == "false" ||
                                    parse_number<double>(value.text) == 0.0);
}

Entries entries_in(const Node& document, const std::string& section) {
  const Node& place = chosen_place(document, section);
  Entries entries;
  entries.is_request = std::ranges::any_of(
      place.children, [](const Node& entry) { return listed_in("request_marks", entry.key); });
  // What stands at the top holds for every section.
  if (&place != &document && document.kind == Node::Kind::map) collect(document, entries);
  collect(place, entries);
  UnreadKeyFinder finder(entries);
  finder.search(section.empty() ? document : place, printable(section));
  return entries;
}

}  // namespace tauloop::internal::importing
