#pragma once

// HTTP requests and responses as plain values, and the errors that clients get.

#include <tauloop/io/json.hpp>

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tauloop::server {

using internal::Json;

/// The field's value, or null if `object` lacks it or is none.
template <class Value>
const Value& field_of(const Value& object, const std::string& name) {
  static const Value null;
  const auto found = object.find(name);
  return found != object.end() ? *found : null;
}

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
};

struct Response {
  unsigned status = 200;
  Headers headers = {};
  std::string body = {};
};

Response json_response(const Json& body, unsigned status = 200);

/// Ends one request with an error in OpenAI's form.
class RequestError : public std::runtime_error {
 public:
  /// `param` is the field of the request that is at fault, if one is.
  RequestError(unsigned status, const std::string& message, std::string param = "")
      : runtime_error(message), status_(status), param_(std::move(param)) {}

  unsigned status() const { return status_; }
  Json body() const;
  Response response() const { return json_response(body(), status_); }

 private:
  unsigned status_;
  std::string param_;
};

}  // namespace tauloop::server
