// The settings that name tokens.

#include "saved.hpp"

#include <fmt/format.h>

#include <cmath>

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

/// An id, a text or a list of ids, as a key of logit_bias; nothing for anything else.
std::string name_of(const Node& tokens) {
  if (tokens.kind == Node::Kind::scalar) return tokens.text;
  const std::string list = fmt::format("[{}]", fmt::join(texts_of(tokens), ", "));
  return tokens.kind == Node::Kind::list && !list_named(list).empty() ? list : "";
}

}  // namespace

Json biases_of(const Saved& saved, Names& losses) {
  std::map<std::string, double> biases;
  const auto add = [&](const Node& setting, const Node& tokens, const Node* amount) {
    const Node& token = tokens.children.size() == 1 ? tokens.children[0] : tokens;
    const std::string name = name_of(token);
    if (name.empty()) {
      const std::string loss =
          lower_case(setting.key) + " (its entries that are not ids or a text)";
      if (!among(losses, loss)) losses.push_back(loss);
      return;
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
    const Node& setting = saved.value(name);
    if (setting.kind == Node::Kind::scalar) setting.fail(setting.key + " must be a map or a list");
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
      } else {
        add(setting, at(entry, "token"), &at(entry, "bias"));
      }
    }
  }
  for (const char* name : {"bad_words_ids", "bans"}) {
    for (const Node& entry : list_in(saved.value(name)).children)
      add(saved.value(name), entry, nullptr);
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
  Names breakers = texts_of(list_in(saved.value("dry.breakers")));
  std::erase(breakers, "");
  return breakers;
}

}  // namespace tauloop::internal::importing
