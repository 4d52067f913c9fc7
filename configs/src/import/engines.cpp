#include "engines.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/import.hpp>

#include <fmt/format.h>

#include <map>

namespace tauloop::internal {
namespace {

/// Two neighbouring letters are swapped, or one is doubled. In a long word, any letter may also be
/// added, dropped or changed; in a short one, that gives too many real words.
bool is_slip(std::string_view typed, std::string_view meant) {
  const auto [here, there] = std::ranges::mismatch(typed, meant);
  const std::string_view got(here, typed.end());
  const std::string_view rest(there, meant.end());
  const auto after = [](std::string_view text, std::size_t count) {
    return text.substr(std::min(count, text.size()));
  };
  const bool swapped = got.size() > 1 && rest.size() > 1 && got[0] == rest[1] &&
                       got[1] == rest[0] && after(got, 2) == after(rest, 2);
  const bool added = after(got, 1) == rest;
  const bool doubled = added && !got.empty() && here != typed.begin() && *here == *(here - 1);
  const bool dropped_or_changed = got == after(rest, 1) || after(got, 1) == after(rest, 1);
  return swapped || doubled || (meant.size() > 6 && (added || dropped_or_changed));
}

bool is_mistyped_setting(const std::string& letters) {
  using namespace importing;
  static const Names spellings = [] {
    Names all;
    for (const Node& setting : at(table(), "spellings").children) {
      for (const Node& spelling : setting.children) all.push_back(squashed(spelling.text));
    }
    return all;
  }();
  return std::ranges::any_of(spellings,
                             [&](const std::string& each) { return is_slip(letters, each); });
}

}  // namespace

const Node& importing::table() {
  constexpr std::pair<std::string_view, std::string_view> files[] = {
#include "engines.inc"
  };
  static const Node parsed = parse_yaml(files[0].second, std::string(files[0].first));
  return parsed;
}

const Node& importing::at(const Node& map, std::string_view key) {
  static const Node none;
  const Node* found = map.find(key);
  return found != nullptr ? *found : none;
}

Names importing::texts_of(const Node& node) {
  if (node.kind == Node::Kind::scalar) return {node.text};
  Names texts;
  for (const Node& entry : node.children) texts.push_back(entry.text);
  return texts;
}

const Node& importing::engine_named(const std::string& name) {
  for (const Node& engine : at(table(), "engines").children) {
    if (engine.key == lower_case(name) || among(texts_of(at(engine, "aliases")), lower_case(name)))
      return engine;
  }
  throw InputError(fmt::format(
      "--from is '{}', but must be one of {}{}", name, fmt::join(engine_names(), ", "),
      lower_case(name) == "sillytavern" ? "; name the engine that SillyTavern was used with"
                                        : suggestion(name, engine_names())));
}

Names importing::spellings_of_lacking(const Node& setting) {
  const Node* spellings = setting.find("spellings");
  return spellings != nullptr ? texts_of(*spellings) : Names{setting.key};
}

std::string importing::squashed(std::string_view key) {
  std::string letters = lower_case(key);
  std::erase_if(letters, [](char each) { return each == '_' || each == '-' || each == ' '; });
  return letters;
}

std::string importing::known_spelling(std::string_view key) {
  static const std::map<std::string, std::string> known = [] {
    std::map<std::string, std::string> all;
    const auto add = [&](const Names& names) {
      for (const std::string& name : names) all[squashed(name)] = name;
    };
    for (const Node& setting : at(table(), "spellings").children) add(texts_of(setting));
    for (const Node& setting : at(table(), "lacking").children) add(spellings_of_lacking(setting));
    for (const Node& engine : at(table(), "engines").children)
      add(texts_of(at(engine, "order_key")));
    return all;
  }();
  const auto found = known.find(squashed(key));
  return found != known.end() ? found->second : "";
}

std::string importing::setting_spelled(const std::string& spelling) {
  static const std::map<std::string, std::string> settings = [] {
    std::map<std::string, std::string> all;
    for (const Node& setting : at(table(), "spellings").children) {
      for (const Node& each : setting.children) all[each.text] = setting.key;
    }
    return all;
  }();
  const auto found = settings.find(spelling);
  return found != settings.end() ? found->second : "";
}

bool importing::looks_like_setting(std::string_view key) {
  static const Names sampling_words = texts_of(at(table(), "sampling_words"));
  static const Names harmless = [] {
    Names names = texts_of(at(table(), "harmless"));
    for (std::string& name : names) name = squashed(name);
    return names;
  }();
  constexpr std::size_t longest_key = 100;
  if (key.size() > longest_key || among(harmless, squashed(key))) return false;
  if (!setting_spelled(known_spelling(key)).empty() || is_mistyped_setting(squashed(key)))
    return true;
  Names words{""};  // They end at anything but a letter, and before a capital in camelCase.
  const auto is_small = [](char each) { return each >= 'a' && each <= 'z'; };
  for (std::size_t i = 0; i < key.size(); ++i) {
    const char letter = lower_case(key.substr(i, 1))[0];
    if (!is_small(letter) || (letter != key[i] && i > 0 && is_small(key[i - 1])))
      words.emplace_back();
    if (is_small(letter)) words.back() += letter;
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool is_cut =
        i > 0 && words[i].size() == 1 && (words[i - 1] == "top" || words[i - 1] == "min");
    if (is_cut || among(sampling_words, words[i])) return true;
  }
  return false;
}

std::string importing::printable(std::string_view key) {
  constexpr std::size_t longest = 80;
  std::string shown(key.substr(0, longest));
  std::ranges::replace_if(
      shown, [](char each) { return each < ' ' || each > '~'; }, '?');
  return shown + (key.size() > longest ? "..." : "");
}

Names engine_names() {
  Names names;
  for (const Node& engine : importing::at(importing::table(), "engines").children)
    names.push_back(engine.key);
  return names;
}

bool is_foreign(const Node& document, const Names& ours) {
  using namespace importing;
  Names theirs;
  const auto add = [&](const Node& names) {
    std::ranges::copy(texts_of(names), std::back_inserter(theirs));
  };
  for (const Node& setting : at(table(), "spellings").children) add(setting);
  for (const Node& engine : at(table(), "engines").children) add(at(engine, "marks"));
  for (const Node& setting : at(table(), "lacking").children) {
    theirs.push_back(setting.key);
    add(at(setting, "spellings"));
  }
  theirs.insert(theirs.end(), {"messages", "prompt", "model", "max_tokens"});
  return document.find("tokens") == nullptr && document.find("prompts") == nullptr &&  // A study.
         std::ranges::any_of(document.children, [&](const Node& entry) {
           return among(theirs, lower_case(entry.key)) && !among(ours, lower_case(entry.key));
         });
}

}  // namespace tauloop::internal
