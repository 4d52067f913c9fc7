#include <tauloop/io/json.hpp>

#include <tauloop/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::internal {
namespace {

/// Copying or printing a value recurses, and each value takes up to 100 bytes.
constexpr std::size_t max_data_values = 8'000'000;

/// Reads a text without building it, and stops the parser once it is past a limit.
class SizeCheck final : public nlohmann::json_sax<nlohmann::json> {
 public:
  SizeCheck(std::size_t max_depth, std::size_t max_values)
      : max_depth_(max_depth), max_values_(max_values) {}

  bool within_limits() const { return depth_ <= max_depth_ && values_ <= max_values_; }

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*text*/) override { return count(); }
  bool binary(binary_t& /*bytes*/) override { return count(); }
  bool key(string_t& /*text*/) override { return count(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool end_array() override { return leave(); }
  bool end_object() override { return leave(); }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  bool count() {
    ++values_;
    return within_limits();
  }
  bool enter() {
    ++depth_;
    return count();
  }
  bool leave() {
    --depth_;
    return true;
  }

  std::size_t max_depth_;
  std::size_t max_values_;
  std::size_t depth_ = 0;
  std::size_t values_ = 0;
};

}  // namespace

void require_json_within(std::string_view text, std::size_t levels, std::size_t values,
                         const std::string& origin) {
  // A short text with few brackets is within the limits, and is not read twice.
  const auto opened =
      std::ranges::count_if(text, [](char letter) { return letter == '[' || letter == '{'; });
  SizeCheck check(levels, values);
  if (static_cast<std::size_t>(opened) > levels || text.size() > 2 * values)
    nlohmann::json::sax_parse(text, &check, nlohmann::json::input_format_t::json, true, true);
  if (!check.within_limits()) {
    throw InputError(
        fmt::format("{} is past the limit of {} levels or {} values", origin, levels, values));
  }
}

nlohmann::json parse_data(std::string_view text, const std::string& origin) {
  require_json_within(text, max_data_depth, max_data_values, origin);
  return nlohmann::json::parse(text, nullptr, true, true);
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
