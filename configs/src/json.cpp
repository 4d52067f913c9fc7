#include <tauloop/internal/json.hpp>

#include <tauloop/internal/settings.hpp>

#include <cmath>

namespace tauloop::internal {

Json to_json(const Node& node) {
  if (node.kind == Node::Kind::null) return {};
  if (node.kind == Node::Kind::scalar) {
    const std::string lower = lower_case(node.text);
    if (node.quoted) return node.text;
    if (lower == "true" || lower == "false") return lower == "true";
    if (!parse_number<double>(node.text) || !std::isfinite(*parse_number<double>(node.text)))
      return node.text;
    const Value number = read_value(node, Option::number(node.key, 0.0), node.key);
    const auto whole = parse_number<std::int64_t>(node.text);
    return whole ? Json(*whole) : Json(std::get<double>(number));
  }
  Json json = node.kind == Node::Kind::map ? Json::object() : Json::array();
  for (const Node& child : node.children) {
    if (json.is_array()) {
      json.push_back(to_json(child));
    } else {
      // Its keys are distinct, and the map's own insertion would search them all.
      json.get_ref<Json::object_t&>().emplace_back(child.key, to_json(child));
    }
  }
  return json;
}

}  // namespace tauloop::internal
