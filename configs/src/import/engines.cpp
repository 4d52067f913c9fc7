#include "engines.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/import.hpp>

#include <fmt/format.h>

namespace tauloop::internal {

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
