#pragma once

// HTTP toward the server behind the proxy. libcurl does the work, and every call here blocks.

#include "http/client.hpp"
#include "http/message.hpp"

#include <chrono>
#include <memory>
#include <string>

namespace tauloop::server {

struct Address {
  std::string name;         ///< For messages.
  std::string origin;       ///< The scheme, host and port.
  std::string prefix = {};  ///< It goes before each request's path.
  std::string socket = {};  ///< A Unix socket to connect to instead of the host.
  bool may_use_proxy = false;
  bool hangs_up_in_pauses = false;  ///< See Upstream::State::wait_for_pause.
  std::chrono::seconds longest_silence = std::chrono::hours(24 * 365);

  /// Throws InputError unless the URL is a server's base, with or without its /v1.
  static Address of_url(const std::string& url);
};

/// Call it once, before there are other threads.
void set_up_upstreams();

/// One request and its response. Destroying this hangs up, which makes a server cancel the request.
/// If the server does not answer, stalls or breaks off, a call throws RequestError.
class Upstream {
 public:
  /// Waits for the response's status and headers.
  Upstream(Address address, Request request, Meanwhile meanwhile);
  ~Upstream();

  const Response& head() const;

  /// Whether the response is a success, and has this content type.
  bool has_type(std::string_view type) const;

  /// If not, the body ends when the connection closes, so a server's death looks like its end.
  bool marks_its_end() const;

  /// The next part of the body, or an empty one at its end.
  std::string read_part();

  /// The response with its whole body.
  Response read_all();

  /// The error for a response that makes no sense. `what` follows the server's name.
  RequestError fault(const std::string& what) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Passes a response on as it is.
void relay(Upstream& upstream, Client& client);

}  // namespace tauloop::server
