#include <tauloop/internal/json.hpp>

#include <tauloop/internal/settings.hpp>

#include <fmt/core.h>

#include <algorithm>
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

nlohmann::json parse_data(std::string_view text, const std::string& origin) {
  // Copying or printing a value recurses, and each value takes up to 100 bytes.
  constexpr std::size_t most_values = 8'000'000;
  struct Limits : nlohmann::json_sax<nlohmann::json> {
    std::size_t depth = 0;
    std::size_t values = 0;

    bool within() const { return depth <= max_document_depth && values <= most_values; }
    bool null() override { return ++values, within(); }
    bool boolean(bool /*value*/) override { return null(); }
    bool number_integer(number_integer_t /*value*/) override { return null(); }
    bool number_unsigned(number_unsigned_t /*value*/) override { return null(); }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
      return null();
    }
    bool string(string_t& /*text*/) override { return null(); }
    bool binary(binary_t& /*bytes*/) override { return null(); }
    bool key(string_t& /*text*/) override { return null(); }
    bool start_array(std::size_t /*size*/) override { return ++depth, null(); }
    bool start_object(std::size_t size) override { return start_array(size); }
    bool end_array() override { return --depth, true; }
    bool end_object() override { return end_array(); }
    bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                     const nlohmann::json::exception& /*error*/) override {
      return false;
    }
  } limits;
  // A text with few brackets and commas is within them, and is not read twice.
  const auto opened =
      std::ranges::count_if(text, [](char letter) { return letter == '[' || letter == '{'; });
  if (static_cast<std::size_t>(opened) > max_document_depth || text.size() > 2 * most_values)
    nlohmann::json::sax_parse(text, &limits, nlohmann::json::input_format_t::json, true, true);
  if (!limits.within()) {
    throw InputError(fmt::format("{} is past the limit of {} levels or {} values", origin,
                                 max_document_depth, most_values));
  }
  return nlohmann::json::parse(text, nullptr, true, true);
}

std::string dumped(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tauloop::internal
