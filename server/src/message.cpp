#include "message.hpp"

namespace tauloop::server {
namespace {

const char* error_type(unsigned status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 503) return "unavailable_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

}  // namespace

std::string Headers::get(const std::string& name) const {
  const auto [first, end] = equal_range(name);
  return first != end ? first->second : "";
}

void Headers::set(const std::string& name, const std::string& value) {
  erase(name);
  emplace(name, value);
}

Response json_response(const Json& body, unsigned status) {
  return {status, {{"content-type", "application/json; charset=utf-8"}}, internal::dumped(body)};
}

Json RequestError::body() const {
  return {{"error",
           {{"message", what()},
            {"type", error_type(status_)},
            {"param", param_.empty() ? Json() : Json(param_)},
            {"code", status_}}}};
}

}  // namespace tauloop::server
