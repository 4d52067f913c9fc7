#pragma once

// Who may use the server: the API key, and the rules for web pages.

#include "message.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

class Access {
 public:
  /// Throws InputError for a key or an origin that no client could send.
  Access(std::vector<std::string> api_keys, std::vector<std::string> allowed_origins);

  /// Any web page can make its visitor's browser send requests to this machine. This throws
  /// RequestError for those, unless the page is ours or its origin is allowed. It returns the CORS
  /// headers that the response needs.
  Headers check_origin(const Request& request) const;

  /// Whether the request has a key, or none is needed.
  bool admits(const Request& request) const;

 private:
  bool is_key(std::string_view given) const;
  void check_host(const Request& request) const;

  std::vector<std::string> api_keys_;
  std::vector<std::string> allowed_origins_;
};

}  // namespace tauloop::server
