#pragma once

// HTTP/1.1 toward clients and toward llama-server. Boost.Beast parses it, in http.cpp alone.

#include "message.hpp"
#include "socket.hpp"

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tauloop::server {

/// Enough for the longest prompts, and for several images in base64.
inline constexpr std::size_t max_body_bytes = 32 << 20;

/// A client's connection. Any call throws ClientGone if the client is no longer there.
class Client {
 public:
  explicit Client(Socket socket);
  ~Client();

  int socket_number() const;

  /// The next request, without its body, so that a refused one costs no memory. Gives nothing once
  /// the connection has served its last. Throws RequestError for a bad or oversized request.
  std::optional<Request> read_head();
  std::string read_body();

  /// Adds these to whatever answers the current request.
  void add_headers(Headers headers);

  void send(const Response& response);

  /// For a body that comes in parts: the status and headers, each part, and then the end.
  void begin_stream(const Response& head);
  void send_part(std::string_view bytes);
  void end_stream();

  /// Answers with an error. In the middle of an event stream, that is the stream's last event.
  void send_error(const RequestError& error);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// One request to llama-server, and its response. Destroying this hangs up, which makes
/// llama-server cancel the request and free its slot. If llama-server does not answer, or breaks
/// off, a call throws RequestError.
class Upstream {
 public:
  /// Sends the request, and waits for the response's status and headers.
  Upstream(std::optional<Socket> socket, const Request& request);
  ~Upstream();

  const Response& head() const;

  /// Whether the body's length is unknown, as that of an event stream is.
  bool is_stream() const;

  /// The next part of the body, or an empty one at its end.
  std::string read_part();

  /// The response with its whole body.
  Response read_all();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tauloop::server
