#pragma once

// Who may use the server: the API key, and the rules for web pages.

#include "entrance.hpp"
#include "http/message.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

class Access {
 public:
  /// Throws InputError for a key or an origin that no client could send.
  explicit Access(const Entrance& entrance);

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
  bool is_open_to_all_;
};

/// Throws InputError for a key that cannot be sent in a header.
void check_key(const std::string& key);

/// Whether nobody on the internet can own this host's name.
bool is_local_name(const std::string& host);

// The proxy has checked the client by these headers. A back end would judge them again.
void drop_keys(Request& request);
void drop_page_headers(Request& request);

}  // namespace tauloop::server
