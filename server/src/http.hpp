#pragma once

// HTTP/1.1 toward clients and toward llama-server. Boost.Asio and Beast do the work, in http.cpp
// alone. Each connection has a thread, and every call here blocks it.

#include "message.hpp"

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tauloop::server {

/// Enough for the longest prompts, and for several images in base64.
inline constexpr std::size_t max_body_bytes = 32 << 20;

/// A comment in an event stream, which clients pass over.
inline constexpr std::string_view sign_of_life = ":\n\n";

/// Nobody is left to answer: the client hung up or stalled, or the server is stopping.
struct ClientGone {};

/// Is called about ten times a second during a wait, and may throw to end it.
using Meanwhile = std::function<void()>;

/// A client's connection. Any call throws ClientGone if the client is no longer there.
class Client {
 public:
  Client(Client&& other) noexcept;
  ~Client();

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

  /// For a wait in which nothing is sent to the client, and so a hang-up would go unnoticed.
  void require_presence();

 private:
  friend class Listener;
  struct State;
  explicit Client(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// An address to listen on.
class Listener {
 public:
  /// Throws InputError for an unknown host. Nothing can connect before `listen`.
  Listener(const std::string& host, int port);
  ~Listener();

  bool is_loopback() const;
  int port() const;

  void listen();

  /// The next connection, if one comes in time. Its waits end once `stopping` is set.
  std::optional<Client> accept(std::chrono::milliseconds patience,
                               const std::atomic<bool>& stopping);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// One request to llama-server, and its response. Destroying this hangs up, which makes
/// llama-server cancel the request and free its slot. If llama-server does not answer, or breaks
/// off, a call throws RequestError.
class Upstream {
 public:
  /// Sends the request to a Unix socket, and waits for the response's status and headers.
  Upstream(const std::filesystem::path& socket, const Request& request, Meanwhile meanwhile);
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

/// Passes a response on as it is.
void relay(Upstream& upstream, Client& client);

}  // namespace tauloop::server
