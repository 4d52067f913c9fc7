#include "access.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>

namespace tauloop::server {
namespace {

using internal::lower_case;

/// Takes as long for a near miss as for a far one.
bool is_same_secret(std::string_view given, std::string_view secret) {
  return given.size() == secret.size() &&
         CRYPTO_memcmp(given.data(), secret.data(), given.size()) == 0;
}

/// What a browser sends after it has asked for a user and a password. The user may be anything.
std::string password_in(const std::string& base64) {
  std::string text(base64.size(), '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(base64.data()),
                  static_cast<int>(base64.size()));
  text.erase(std::min(text.find('\0'), text.size()));
  return text.substr(text.find(':') + 1);
}

/// The "host:port" of "scheme://host:port", or an empty text if it has no scheme.
std::string host_of_origin(const std::string& origin) {
  const std::size_t scheme_end = origin.find("://");
  return scheme_end == origin.npos ? "" : origin.substr(scheme_end + 3);
}

}  // namespace

bool is_local_name(const std::string& host) {
  if (host.starts_with('[')) return true;  // An IPv6 address.
  const std::string name = host.substr(0, host.find(':'));
  in_addr address{};
  return name.empty() || name == "localhost" || name.ends_with(".localhost") ||
         name.ends_with(".internal") || inet_pton(AF_INET, name.c_str(), &address) == 1;
}

void check_key(const std::string& key) {
  if (std::ranges::any_of(key, [](char letter) { return letter <= ' ' || letter > '~'; }))
    throw InputError(
        "an API key must be printable ASCII without spaces, since it is sent in a header");
}

void drop_keys(Request& request) {
  for (const char* name : {"authorization", "x-api-key"}) request.headers.erase(name);
}

void drop_page_headers(Request& request) {
  std::erase_if(request.headers, [](const auto& header) {
    return header.first == "origin" || header.first.starts_with("sec-fetch-");
  });
}

Access::Access(const Entrance& entrance)
    : api_keys_(entrance.api_keys),
      allowed_origins_(entrance.allowed_origins),
      is_open_to_all_(entrance.needs_no_key) {
  std::ranges::for_each(api_keys_, check_key);
  for (std::string& origin : allowed_origins_) {
    origin = lower_case(origin);
    // A desktop app's page may have one of these. But any site can send "null" too.
    if (origin == "file://" || (origin == "null" && !api_keys_.empty())) continue;
    if (origin == "null")
      throw InputError("--allow-origin null would let every web site in, so it needs --api-key");
    if (origin.ends_with('/')) origin.pop_back();
    const std::string host = host_of_origin(origin);
    if (origin != "*" && (host.empty() || host.find_first_of("/*, ") != host.npos)) {
      throw InputError(
          fmt::format("--allow-origin '{}' must be one scheme, host and port, such as "
                      "http://localhost:3000, or * for all",
                      origin));
    }
  }
}

/// A site can point its own name at 127.0.0.1 (DNS rebinding), and its page then looks like ours.
/// Only the name in the Host header gives it away. With a key, such a page can do nothing anyway.
void Access::check_host(const Request& request) const {
  const std::string host = lower_case(request.headers.get("host"));
  if (!api_keys_.empty() || is_open_to_all_ || is_local_name(host)) return;
  if (std::ranges::any_of(allowed_origins_, [&](const std::string& origin) {
        return origin == "*" || host_of_origin(origin) == host;
      }))
    return;
  throw RequestError(403,
                     fmt::format("to be reached under the name '{0}', as behind a reverse proxy, "
                                 "tauloop serve needs --api-key, or --allow-origin https://{0}",
                                 host));
}

Headers Access::check_origin(const Request& request) const {
  check_host(request);
  const std::string origin = request.headers.get("origin");
  if (origin.empty()) {
    // A browser sends no Origin for an image, a script or a frame. Following a link is fine.
    const std::string site = request.headers.get("sec-fetch-site");
    if ((site == "cross-site" || site == "same-site") &&
        request.headers.get("sec-fetch-dest") != "document")
      throw RequestError(403, "a web page from another origin may not embed this server");
    return {};
  }
  if (lower_case(host_of_origin(origin)) == lower_case(request.headers.get("host")) &&
      origin != "null")
    return {};
  if (std::ranges::count(allowed_origins_, lower_case(origin)) +
          std::ranges::count(allowed_origins_, "*") ==
      0) {
    throw RequestError(
        403, fmt::format("pages from {0} may not use this server. If that is your own site, app or "
                         "reverse proxy, start tauloop serve with --allow-origin {0}{1}",
                         origin, origin == "null" ? " and --api-key" : ""));
  }
  return {{"access-control-allow-origin", origin},
          {"access-control-allow-methods", "GET, POST, DELETE"},
          {"access-control-allow-headers", request.headers.get("access-control-request-headers")},
          {"access-control-expose-headers", "x-tauloop"},
          {"vary", "origin"}};
}

bool Access::is_key(std::string_view given) const {
  return std::ranges::any_of(api_keys_,
                             [&](const std::string& key) { return is_same_secret(given, key); });
}

bool Access::admits(const Request& request) const {
  if (api_keys_.empty() || is_key(request.headers.get("x-api-key"))) return true;
  const std::string header = request.headers.get("authorization");
  const std::size_t space = header.find(' ');
  const std::string value(internal::trimmed(header.substr(space + 1)));
  const bool is_password = lower_case(header.substr(0, space)) == "basic";
  return is_key(is_password ? password_in(value) : value);
}

}  // namespace tauloop::server
