#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tauloop::http {

struct Request {
  std::string url;
  std::string token;         ///< Sent to the URL's own host, and never after a redirect to another.
  std::uint64_t offset = 0;  ///< Asks for the body from here on.

  /// Receives the body of a successful answer, and whether that is the part from `offset` on.
  /// Without it, only the headers are asked for, and a redirect is not followed.
  std::function<void(std::string_view bytes, bool partial)> receive = {};

  /// Called about once a second at least. Like `receive`, it may throw.
  std::function<void()> tick = {};
};

struct Response {
  long status = 0;
  std::string failure;     ///< Why the exchange broke off, if it did.
  bool transient = false;  ///< Whether trying again may help.
  std::string redirect;
  std::map<std::string, std::string> headers;  ///< By lower-case name.
};

Response send(const Request& request);

/// Whether two URLs have the same scheme and host, whatever their ports.
bool same_host(const std::string& url, const std::string& other);

}  // namespace tauloop::http
