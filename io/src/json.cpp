#include <tauloop/io/json.hpp>

#include <tauloop/core/error.hpp>

#include <fmt/core.h>

#include <vector>

namespace tauloop::internal {
namespace {

/// Builds a value from the parser's events, and stops as soon as it is past a limit. The library's
/// own parser has no limits, and its callback form takes quadratic time on a long list of objects.
class LimitedBuilder {
 public:
  using json = nlohmann::json;

  LimitedBuilder(json& root, const JsonLimits& limits) : root_(root), limits_(limits) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(json::number_integer_t value) { return add(value); }
  bool number_unsigned(json::number_unsigned_t value) { return add(value); }
  bool number_float(json::number_float_t value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& text) { return add(std::move(text)); }
  static bool binary(json::binary_t& /*bytes*/) { return false; }  // JSON text has none.
  bool start_array(std::size_t /*size*/) { return open(json::array()); }
  bool start_object(std::size_t /*size*/) { return open(json::object()); }
  bool end_array() { return close(); }
  bool end_object() { return close(); }

  bool key(std::string& text) {
    key_ = std::move(text);
    return ++values_ <= limits_.values;
  }

  template <class Exception>
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Exception& error) {
    throw error;
  }

 private:
  /// Where the next value goes.
  json& next_place() {
    if (open_.empty()) return root_;
    json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back() : parent[key_];
  }

  bool add(json value) {
    next_place() = std::move(value);
    return ++values_ <= limits_.values;
  }

  bool open(json empty) {
    json& place = next_place();
    place = std::move(empty);
    open_.push_back(&place);
    return ++values_ <= limits_.values && open_.size() <= limits_.levels;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  json& root_;
  JsonLimits limits_;
  std::vector<json*> open_;  ///< The lists and objects that have begun and not ended.
  std::string key_;
  std::size_t values_ = 0;
};

}  // namespace

nlohmann::json parse_data(std::string_view text, const std::string& origin,
                          const JsonLimits& limits) {
  nlohmann::json value;
  LimitedBuilder builder(value, limits);
  if (nlohmann::json::sax_parse(text, &builder, nlohmann::json::input_format_t::json,
                                /*strict=*/true, limits.allow_comments))
    return value;
  throw InputError(fmt::format("{} is past the limit of {} levels or {} values", origin,
                               limits.levels, limits.values));
}

std::string dumped(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const nlohmann::json& counts_in(const nlohmann::json& json, std::uint64_t most,
                                const std::string& origin, const char* except) {
  if (json.is_number() && !(json.is_number_unsigned() && json.get<std::uint64_t>() <= most))
    throw InputError(origin + " is damaged: " + json.dump() +
                     " stands where an id or a count must");
  for (auto part = json.begin(); json.is_structured() && part != json.end(); ++part) {
    if (except == nullptr || json.is_array() || part.key() != except)
      counts_in(*part, most, origin, except);
  }
  return json;
}

}  // namespace tauloop::internal
