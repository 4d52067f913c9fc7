#include "http/message.hpp"

#include <tauloop/io/strings.hpp>
#include <tauloop/models/curl.hpp>

#include <curl/curl.h>

#include <algorithm>

namespace tauloop::server {
namespace {

const char* error_type(unsigned status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 503) return "unavailable_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

std::vector<std::string> parameters_in(std::string_view target) {
  target = target.substr(0, target.find('#'));
  const std::size_t mark = target.find('?');
  return internal::split(mark == target.npos ? "" : target.substr(mark + 1), '&');
}

}  // namespace

bool is_about_connection(std::string_view name) {
  constexpr std::string_view names[] = {"connection", "content-length", "expect",
                                        "host",       "keep-alive",     "proxy-authorization",
                                        "te",         "trailer",        "transfer-encoding",
                                        "upgrade"};
  return std::ranges::count(names, name) > 0;
}

std::string Request::parameter(const std::string& name) const {
  for (std::string pair : parameters_in(target)) {
    if (!pair.starts_with(name + "=")) continue;
    std::ranges::replace(pair, '+', ' ');
    return http::take_text(curl_easy_unescape(nullptr, &pair[name.size() + 1], 0, nullptr));
  }
  return "";
}

void Request::set_parameter(const std::string& name, const std::string& value) {
  std::string query =
      "?" + name + "=" + http::take_text(curl_easy_escape(nullptr, value.c_str(), 0));
  for (const std::string& pair : parameters_in(target)) {
    if (!pair.starts_with(name + "=")) query += "&" + pair;
  }
  target = path() + query;
}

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

Json RequestError::body(std::string_view target) const {
  if (target.starts_with("/api/") && !target.starts_with("/api/v1/")) return {{"error", what()}};
  return {{"error",
           {{"message", what()},
            {"type", error_type(status_)},
            {"param", param_.empty() ? Json() : Json(param_)},
            {"code", status_}}}};
}

}  // namespace tauloop::server
