#pragma once

// HTTP requests and responses as plain values, and the errors that clients get.

#include <tauloop/io/json.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tauloop::server {

using internal::Json;

inline constexpr std::uint32_t max_head_bytes = 64 << 10;

/// Is called about ten times a second during a wait, and may throw to end it.
using Meanwhile = std::function<void()>;

/// The field's value, or null if `object` lacks it or is none.
template <class Value>
const Value& field_of(const Value& object, const std::string& name) {
  static const Value null;
  const auto found = object.find(name);
  return found != object.end() ? *found : null;
}

/// The field's value if it is a text, and otherwise an empty one.
template <class Value>
std::string text_at(const Value& object, const std::string& name) {
  const Value& text = field_of(object, name);
  return text.is_string() ? text.template get<std::string>() : "";
}

/// Whether a header describes one connection, and so is not passed on to the next.
bool is_about_connection(std::string_view name);

/// Names are in lower case.
struct Headers : std::multimap<std::string, std::string> {
  using multimap::multimap;

  /// The first value, or an empty one.
  std::string get(const std::string& name) const;
  void set(const std::string& name, const std::string& value);
};

struct Request {
  std::string method;
  std::string target;  ///< The path, and any query.
  Headers headers = {};
  std::string body = {};

  std::string path() const { return target.substr(0, target.find_first_of("?#")); }

  /// A value in the query, with its escapes undone, or an empty one.
  std::string parameter(const std::string& name) const;
  void set_parameter(const std::string& name, const std::string& value);
};

struct Response {
  unsigned status = 200;
  Headers headers = {};
  std::string body = {};
};

Response json_response(const Json& body, unsigned status = 200);

/// Ends one request with an error.
class RequestError : public std::runtime_error {
 public:
  /// `param` is the field of the request that is at fault, if one is.
  RequestError(unsigned status, const std::string& message, std::string param = "")
      : runtime_error(message), status_(status), param_(std::move(param)) {}

  unsigned status() const { return status_; }

  /// In OpenAI's form, or in Ollama's if the request's target is one of its routes.
  Json body(std::string_view target) const;

 private:
  unsigned status_;
  std::string param_;
};

}  // namespace tauloop::server
