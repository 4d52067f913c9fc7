#pragma once

// Sockets for a thread that blocks on one connection, but must notice what happens on another.

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace tauloop::server {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// Closing `write_end` wakes whoever watches `read_end`. Child processes inherit neither.
struct Pipe {
  Pipe();
  Descriptor read_end;
  Descriptor write_end;
};

/// Throws Error with `what` and the text of errno.
[[noreturn]] void throw_system_error(const std::string& what);

/// Nobody is left to answer: the client hung up or stalled, or the server is stopping.
struct ClientGone {};

class Socket {
 public:
  /// A wait throws ClientGone once `watched` is hung up, or after `timeout` (if it has one).
  Socket(Descriptor descriptor, int watched, std::optional<std::chrono::seconds> timeout)
      : descriptor_(std::move(descriptor)), watched_(watched), timeout_(timeout) {}

  /// Connects to a Unix socket, or gives nothing if nobody listens there.
  static std::optional<Socket> connect(const std::filesystem::path& path, int watched);

  int number() const { return descriptor_.number(); }

  /// Waits for some bytes. Returns 0 once the other side has closed.
  std::size_t read(std::span<char> buffer);

  /// Returns false if the other side has closed.
  bool write(std::string_view bytes);

  /// Reads on for a moment before closing. Closing with bytes unread would reset the connection,
  /// and a client that is still sending would never see our answer.
  void close_gently();

 private:
  void wait(short event) const;

  Descriptor descriptor_;
  int watched_;
  std::optional<std::chrono::seconds> timeout_;
};

/// An address to listen on.
class Listener {
 public:
  /// Throws InputError for an unknown host. Nothing can connect before `listen`.
  Listener(const std::string& host, int port);

  bool is_loopback() const { return is_loopback_; }
  int port() const { return port_; }

  void listen();

  /// The next connection, if one comes in time.
  std::optional<Descriptor> accept(std::chrono::milliseconds patience);

 private:
  Descriptor descriptor_;
  bool is_loopback_ = false;
  int port_;
};

}  // namespace tauloop::server
