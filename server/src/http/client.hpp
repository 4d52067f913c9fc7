#pragma once

// HTTP/1.1 toward clients. Boost.Asio and Beast do the work, in client.cpp alone. Each connection
// has a thread, and every call here blocks it.

#include "http/message.hpp"

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tauloop::server {

/// Enough for the longest prompts, and for several images in base64.
inline constexpr std::size_t max_body_bytes = 32 << 20;

/// Nobody is left to answer: the client hung up or stalled, or the server is stopping.
struct ClientGone {};

/// A client's connection. Any call throws ClientGone if the client is no longer there.
class Client {
 public:
  Client(Client&& other) noexcept;
  ~Client();

  /// The next request, without its body, so that a refused one costs no memory. Gives nothing once
  /// the connection has served its last. Throws RequestError for a bad or oversized request.
  std::optional<Request> read_head();
  std::size_t most_body_bytes() const;
  std::string read_body();

  /// Adds these to whatever answers the current request.
  void add_headers(Headers headers);

  /// Whether a response with this status to the current request has a body.
  bool wants_body(unsigned status) const;

  void send(const Response& response);

  /// For a body that comes in parts: the status and headers, each part, and then the end.
  void begin_stream(const Response& head);
  void send_part(std::string_view bytes);
  void end_stream();

  /// Answers with an error. In the middle of an event stream, that is the stream's last event.
  void send_error(const RequestError& error);

  /// Answers before the request is read, and sends no more. Closing at once would reset the
  /// connection, so the caller keeps this for a moment.
  void refuse(const RequestError& error);

  /// Whether the server is stopping.
  bool is_stopping() const;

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
  Listener(const std::string& host, int port, bool shares_port);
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

}  // namespace tauloop::server
