#include "socket.hpp"

#include <tauloop/core/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <thread>

namespace tauloop::server {
namespace {

bool must_wait() { return errno == EAGAIN || errno == EINTR; }

void switch_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

bool is_loopback_address(const sockaddr* address) {
  if (address->sa_family == AF_INET)
    return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 ==
           IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Pipe::Pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw_system_error("cannot make a pipe");
  read_end = Descriptor(ends[0]);
  write_end = Descriptor(ends[1]);
}

void throw_system_error(const std::string& what) {
  throw Error(what + ": " + std::generic_category().message(errno));
}

std::optional<Socket> Socket::connect(const std::filesystem::path& path, int watched) {
  Descriptor descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (descriptor.number() < 0) throw_system_error("cannot make a socket");
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  if (::connect(descriptor.number(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    return std::nullopt;
  return Socket(std::move(descriptor), watched, std::nullopt);
}

void Socket::wait(short event) const {
  pollfd both[] = {{number(), event, 0}, {watched_, POLLRDHUP, 0}};
  const int milliseconds = timeout_ ? static_cast<int>(timeout_->count()) * 1000 : -1;
  if (poll(both, 2, milliseconds) == 0 || both[1].revents != 0) throw ClientGone();
}

std::size_t Socket::read(std::span<char> buffer) {
  for (;;) {
    wait(POLLIN);
    const ssize_t count = recv(number(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count >= 0) return static_cast<std::size_t>(count);
    if (!must_wait()) return 0;
  }
}

bool Socket::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(number(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (must_wait()) {
      wait(POLLOUT);
    } else {
      return false;
    }
  }
  return true;
}

void Socket::close_gently() {
  shutdown(number(), SHUT_WR);
  timeout_ = std::chrono::seconds(2);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  std::array<char, 1 << 16> ignored;
  while (read(ignored) > 0 && std::chrono::steady_clock::now() < deadline) {
  }
}

Listener::Listener(const std::string& host, int port) : port_(port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name = bracketed ? host.substr(1, host.size() - 2) : host;
  if (const int status = getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &found))
    throw InputError(fmt::format("--host '{}' is not an address: {}", host, gai_strerror(status)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  // A name such as localhost has both kinds of address, and every client can reach IPv4's.
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = found;
  is_loopback_ = is_loopback_address(chosen->ai_addr);

  descriptor_ =
      Descriptor(socket(chosen->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  switch_on(descriptor_.number(), SOL_SOCKET, SO_REUSEADDR);
  if (descriptor_.number() < 0 ||
      bind(descriptor_.number(), chosen->ai_addr, chosen->ai_addrlen) != 0) {
    if (errno == EADDRINUSE)
      throw Error(
          fmt::format("port {} is in use; stop what listens there, or give another --port", port));
    throw_system_error(fmt::format("cannot listen on {} port {}", host, port));
  }
  sockaddr_in6 bound{};  // The port is at the same place in both kinds.
  socklen_t size = sizeof bound;
  getsockname(descriptor_.number(), reinterpret_cast<sockaddr*>(&bound), &size);
  port_ = ntohs(bound.sin6_port);
}

void Listener::listen() {
  if (::listen(descriptor_.number(), SOMAXCONN) != 0)
    throw_system_error(fmt::format("cannot listen on port {}", port_));
}

std::optional<Descriptor> Listener::accept(std::chrono::milliseconds patience) {
  pollfd waiting{descriptor_.number(), POLLIN, 0};
  if (poll(&waiting, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  Descriptor client(accept4(descriptor_.number(), nullptr, nullptr, SOCK_CLOEXEC));
  if (client.number() < 0) {
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(patience);
    return std::nullopt;
  }
  switch_on(client.number(), IPPROTO_TCP, TCP_NODELAY);  // Each token is sent at once.
  return client;
}

}  // namespace tauloop::server
