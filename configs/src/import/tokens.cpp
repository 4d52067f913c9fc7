// The settings that name tokens.

#include "saved.hpp"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

namespace tauloop::internal::importing {
namespace {

/// A list, or text that spells one with or without its brackets.
Node list_in(const Node& node) {
  if (node.kind != Node::Kind::scalar) return node;
  try {
    Node list = parse_json(node.text.starts_with('[') ? node.text : "[" + node.text + "]", "");
    for (Node& entry : list.children) entry.where = node.where;
    return list;
  } catch (const InputError&) {
    node.fail(node.key + " must be a list, or text that spells one as JSON does");
  }
}

/// Open WebUI saves a map of biases as a text, such as "17:-100, 23:4".
Node pairs_in(const Node& node) {
  if (node.kind != Node::Kind::scalar) return node;
  Node map{.kind = Node::Kind::map, .key = node.key, .where = node.where};
  for (const std::string& pair : split(node.text, ',')) {
    const Names parts = split(pair, ':');
    if (parts.size() != 2 || !parse_number<Token>(parts[0]))
      node.fail(node.key + R"( must be a map, a list, or a text such as "17:-100, 23:4")");
    map.children.push_back(
        {.kind = Node::Kind::scalar, .key = parts[0], .where = node.where, .text = parts[1]});
  }
  return map;
}

/// An id, a text or a list of ids, as a key of logit_bias; nothing for anything else.
std::string name_of(const Node& tokens) {
  if (tokens.kind == Node::Kind::scalar)
    return tokens.quoted ? spelled(tokens.text, false) : tokens.text;
  const std::string list = fmt::format("[{}]", fmt::join(texts_of(tokens), ", "));
  return tokens.kind == Node::Kind::list && !list_named(list).empty() ? list : "";
}

/// The ids in one of SillyTavern's biases, whose text is like "[3, 4]". It is null for words.
Node ids_in(const Node& text) {
  if (!trimmed(text.text).starts_with('[')) return {};
  Node ids = list_in({.kind = text.kind,
                      .key = "a bias's text",
                      .where = text.where,
                      .text = std::string(trimmed(text.text))});
  return std::ranges::all_of(
             ids.children, [](const Node& id) { return parse_number<Token>(id.text).has_value(); })
             ? ids
             : Node();
}

/// transformers never bans an end-of-text token for being a bad word.
bool is_spared(const Saved& saved, const Node& word) {
  const Node* ends = saved.entry({"eos_token_id"});
  return ends != nullptr && word.children.size() == 1 &&
         among(texts_of(*ends), word.children[0].text);
}

}  // namespace

Json biases_of(const Saved& saved, Conversion& made) {
  const auto once = [](Names& names, const std::string& line) {
    if (!among(names, line)) names.push_back(line);
  };
  std::map<std::string, double> biases;
  const auto add = [&](const Node& setting, const Node& tokens, const Node* amount) {
    const Node& token = tokens.children.size() == 1 ? tokens.children[0] : tokens;
    const std::string name = name_of(token);
    if (name.empty()) {
      once(made.losses, lower_case(setting.key) + " (its entries that are not ids or a text)");
      return;
    }
    if (!parse_number<double>(name) && list_named(name).empty()) {
      once(made.notes,
           "A bias on a text of several tokens goes to the token that would complete it; llama.cpp "
           "biases each of them, wherever it stands.");
    }
    const std::string word = amount != nullptr ? lower_case(amount->text) : "false";
    const bool ban = word == "false" || word.starts_with("-inf") || word == "-.inf" ||
                     (amount != nullptr && amount->kind == Node::Kind::null);
    biases[name] += ban ? -INFINITY
                        : std::get<double>(read_value(
                              {.kind = amount->kind, .where = amount->where, .text = amount->text},
                              Option::number("", 0.0, -1e30, 1e30), "a bias"));
  };
  for (const char* name : {"logit_bias", "sequence_bias"}) {
    const Node setting = pairs_in(saved.value(name));
    for (const Node& entry : setting.children) {
      if (setting.kind == Node::Kind::map) {
        // Python writes a tuple of ids that is a key as "(1, 2)".
        const bool tuple = entry.key.starts_with('(') && entry.key.ends_with(')') &&
                           std::string_view(name) == "sequence_bias";
        const std::string key =
            tuple ? entry.key.substr(1, entry.key.find_last_not_of(",)")) : entry.key;
        const Node token{
            .kind = Node::Kind::scalar, .key = setting.key, .where = entry.where, .text = key};
        add(setting, tuple ? list_in(token) : token, &entry);
      } else if (entry.kind == Node::Kind::list && entry.children.size() == 2) {
        add(setting, entry.children[0], &entry.children[1]);
      } else if (const Node* text = entry.find("text")) {
        const Node ids = ids_in(*text);
        for (const Node& id : ids.children) add(setting, id, &at(entry, "value"));
        if (ids.kind == Node::Kind::null && !trimmed(text->text).empty() &&
            !is_blank(at(entry, "value"))) {
          once(made.losses,
               "logit_bias (SillyTavern's biases on words, which go to each of a word's "
               "tokens; write their ids, as [464, 3290])");
        }
      } else {
        add(setting, at(entry, "token"), &at(entry, "bias"));
      }
    }
  }
  for (const char* name : {"bad_words_ids", "bans"}) {
    for (const Node& entry : list_in(saved.value(name)).children) {
      if (std::string_view(name) == "bans" || !is_spared(saved, entry))
        add(saved.value(name), entry, nullptr);
    }
  }
  Json map = Json::object();
  for (const auto& [token, bias] : biases) {
    if (bias != 0)
      map.get_ref<Json::object_t&>().emplace_back(token,
                                                  std::isinf(bias) ? Json("-inf") : Json(bias));
  }
  return map;
}

Json breakers_of(const Saved& saved) {
  const Node& given = saved.value("dry.breakers");
  const std::string_view start = trimmed(given.text).substr(0, 1);
  Names breakers;
  if (given.kind == Node::Kind::scalar && start != "[" && start != "\"") {
    std::istringstream parts(given.text);  // SillyTavern takes them with commas alone, too.
    for (std::string part; std::getline(parts, part, ',');) breakers.push_back(part);
  } else {
    breakers = texts_of(list_in(given));
  }
  std::erase(breakers, "");
  for (std::string& breaker : breakers) breaker = spelled(breaker, true);
  return breakers;
}

}  // namespace tauloop::internal::importing
