#include "saved.hpp"

#include <fmt/format.h>

#include <climits>

namespace tauloop::internal::importing {
namespace {

void collect(const Node& map, Entries& entries) {
  const Names wrappers = texts_of(at(table(), "wrappers"));
  Entries here;
  for (const Node& entry : map.children) {
    const std::string key = lower_case(entry.key);
    if (parse_number<int>(key))
      entry.fail("a key is a number; if a comma before it is a decimal comma, write a point");
    if (!here.emplace(key, &entry).second)
      entry.fail(fmt::format("'{}' is repeated; keep one", key.substr(0, 60)));
    entries[key] = &entry;
  }
  for (const auto& [key, entry] : here) {
    if (entry->kind == Node::Kind::map && among(wrappers, key)) collect(*entry, entries);
  }
}

/// The option of ours that a dotted name leads to, or null.
const Key* option_at(const Keys& keys, std::string_view path) {
  const std::size_t dot = path.find('.');
  for (const Key& key : keys) {
    if (key.name != path.substr(0, dot)) continue;
    if (dot == path.npos) return key.schema.empty() ? &key : nullptr;
    if (!key.by_type) return option_at(key.keys, path.substr(dot + 1));
    for (const Key& kind : key.keys) {
      if (const Key* option = option_at(kind.keys, path.substr(dot + 1))) return option;
    }
  }
  return nullptr;
}

}  // namespace

Entries entries_in(const Node& document) {
  Entries entries;
  collect(document, entries);
  return entries;
}

const Node* Saved::entry(const Names& spellings) const {
  const Node* first = nullptr;
  for (const std::string& spelling : spellings) {
    const auto found = entries_.find(spelling);
    if (found == entries_.end() || found->second->kind == Node::Kind::null) continue;
    const Node& node = *found->second;
    if (first != nullptr && to_json(*first) != to_json(node))
      node.fail(
          fmt::format("{} and {} are one setting, but differ; keep one", first->key, node.key));
    first = &node;
  }
  return first;
}

const Node& Saved::value(const std::string& setting) const {
  if (const Node* fixed = fact("fixed").find(setting)) return *fixed;
  if (const Node* other = fact("same").find(setting)) return value(other->text);
  const Node* usual = fact("defaults").find(setting);
  if (usual == nullptr) return at(table(), "");
  if (const Node* given = entry(texts_of(at(at(table(), "spellings"), setting)))) return *given;
  return entries_.contains(setting) && among(texts_of(fact("off_at_null")), setting)
             ? at(table(), "")
             : *usual;
}

double Saved::number(const std::string& setting, double otherwise) const {
  Node node = value(setting);
  if (node.kind == Node::Kind::null) return otherwise;
  static const Keys keys = config_keys({});
  const Key* ours = option_at(keys, setting);
  const std::string word = lower_case(node.text);
  if (ours == nullptr && (word == "true" || word == "yes" || word == "on")) return 1;
  if (ours == nullptr && (word == "false" || word == "no" || word == "off")) return 0;
  node.quoted = false;  // Front ends save some numbers as text.
  double number = std::get<double>(read_value(node, Option::number("", 0.0), node.key));
  if (ours != nullptr && ours->type == Option::Type::integer) {
    number = std::clamp<double>(number, ours->low, INT_MAX);  // Any negative top_k is off.
    node.text = fmt::format("{}", number);
  } else {
    const double unit = parse_number<double>(at(fact("units"), setting).text).value_or(1);
    node.text = fmt::format("{:.7g}", number * unit);  // All that a float holds.
  }
  if (setting == "temperature" && number < 0) return 0;
  if (ours != nullptr) read_value(node, *ours, node.key);
  return parse_number<double>(node.text).value_or(number);
}

}  // namespace tauloop::internal::importing
