#include "http/client.hpp"

#include "http/events.hpp"

// Asio 1.74 uses std::exchange without including this.
#include <utility>

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <algorithm>
#include <sstream>
#include <thread>

namespace tauloop::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::beast::error_code;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// A client that sends or reads nothing for this long is dropped. Waiting for a reply is no stall.
constexpr Clock::duration client_timeout = 120s;

Headers headers_of(const http::fields& fields) {
  Headers headers;
  for (const auto& field : fields)
    headers.emplace(internal::lower_case(std::string(field.name_string())), field.value());
  return headers;
}

void pass_on(const Headers& headers, http::fields& fields) {
  for (const auto& [name, value] : headers) {
    if (!is_about_connection(name)) fields.insert(name, value);
  }
}

template <class Head>
std::string text_of(const Head& head) {
  std::ostringstream text;
  text << head;
  return text.str();
}

/// A socket with an event loop of its own, so that a call can block and still be ended.
struct Channel {
  /// Starts an operation, and returns its result. If `meanwhile` throws, the socket is closed.
  template <class Start>
  error_code complete(Start start, const Meanwhile& meanwhile) {
    std::optional<error_code> result;
    start([&](error_code error, auto... /*bytes*/) { result = error; });
    try {
      for (context.restart(); !result;) {
        if (context.run_one_for(100ms) == 0) meanwhile();
      }
    } catch (...) {
      error_code ignored;
      socket.close(ignored);
      context.run();
      throw;
    }
    return *result;
  }

  /// Has the parser take the next piece of its message: the head, or a part of the body.
  template <class Parser>
  error_code advance(Parser& parser, const Meanwhile& meanwhile) {
    return complete([&](auto done) { http::async_read_some(socket, buffer, parser, done); },
                    meanwhile);
  }

  error_code write(std::string_view bytes, const Meanwhile& meanwhile) {
    return complete(
        [&](auto done) {
          asio::async_write(socket, asio::buffer(bytes.data(), bytes.size()), done);
        },
        meanwhile);
  }

  asio::io_context context{1};
  tcp::socket socket{context};
  /// Beast sets no other limit on a chunk's own header, or on trailers.
  boost::beast::flat_buffer buffer{2 * max_head_bytes};
};

void check_request(error_code error) {
  if (!error) return;
  if (error == http::error::partial_message || error == http::error::end_of_stream ||
      error.category() != make_error_code(http::error::bad_method).category())
    throw ClientGone();
  if (error == http::error::body_limit)
    throw RequestError(
        413, fmt::format("the request is past the limit of {} MiB", max_body_bytes >> 20));
  if (error == http::error::header_limit || error == http::error::buffer_overflow)
    throw RequestError(
        431, fmt::format("the headers are past the limit of {} KiB", max_head_bytes >> 10));
  throw RequestError(400, "this is not a valid HTTP request: " + error.message());
}

}  // namespace

struct Client::State : Channel {
  explicit State(const std::atomic<bool>& is_stopping) : stopping(is_stopping) {}

  Meanwhile for_at_most(Clock::duration time) const {
    return [this, deadline = Clock::now() + time] {
      if (stopping || Clock::now() > deadline) throw ClientGone();
    };
  }

  /// HTTP/1.0 has no chunks, so there a stream ends by closing the connection.
  bool has_chunks() const { return parser->get().version() >= 11; }

  void send(std::string_view bytes) {
    if (write(bytes, for_at_most(client_timeout))) throw ClientGone();
  }

  /// Without a `length`, the body is a stream.
  void send_head(const Response& response, std::optional<std::size_t> length, bool has_body) {
    // With a body left unread, the next request's start is unknown.
    keep_alive =
        parser->is_header_done() && parser->is_done() && parser->keep_alive() && has_chunks();
    http::response<http::string_body> head;
    head.result(response.status);
    pass_on(response.headers, head);
    pass_on(further_headers, head);
    head.keep_alive(keep_alive);
    if (has_body && length) head.content_length(*length);
    if (!length && has_chunks()) head.chunked(true);
    send(text_of(head.base()).substr(has_sent_a_byte ? 1 : 0) + (has_body ? response.body : ""));
  }

  /// Reads on for a moment before closing. Closing with bytes unread would reset the connection,
  /// and a client that is still sending would never see our answer.
  void close_gently() {
    error_code error;
    socket.shutdown(tcp::socket::shutdown_send, error);
    buffer.clear();
    for (const auto deadline = Clock::now() + 10s; !error && Clock::now() < deadline;) {
      error = complete([&](auto done) { socket.async_read_some(buffer.prepare(1 << 16), done); },
                       for_at_most(2s));
    }
  }

  const std::atomic<bool>& stopping;
  std::unique_ptr<http::request_parser<http::string_body>> parser =
      std::make_unique<http::request_parser<http::string_body>>();
  Headers further_headers;
  bool keep_alive = true;
  bool has_sent_a_byte = false;   ///< Of the response's head, to see whether the client is there.
  std::optional<Framing> stream;  ///< Once a stream has begun.
};

Client::Client(std::unique_ptr<State> state) : state_(std::move(state)) {}
Client::Client(Client&& other) noexcept = default;
Client::~Client() = default;

std::optional<Request> Client::read_head() {
  if (!state_->keep_alive) {
    if (!state_->parser->is_done()) state_->close_gently();
    return std::nullopt;
  }
  state_->further_headers.clear();
  state_->has_sent_a_byte = false;
  state_->parser = std::make_unique<http::request_parser<http::string_body>>();
  auto& parser = *state_->parser;
  parser.header_limit(max_head_bytes);
  parser.body_limit(max_body_bytes);
  while (!parser.is_header_done())
    check_request(state_->advance(parser, state_->for_at_most(client_timeout)));
  return Request{std::string(parser.get().method_string()), std::string(parser.get().target()),
                 headers_of(parser.get())};
}

std::size_t Client::most_body_bytes() const {
  const auto& parser = *state_->parser;
  return parser.is_done() ? 0 : parser.content_length().value_or(max_body_bytes);
}

std::string Client::read_body() {
  auto& parser = *state_->parser;
  if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue"))
    state_->send("HTTP/1.1 100 Continue\r\n\r\n");
  if (!parser.is_done()) state_->buffer.reserve(max_head_bytes);  // Beast reads no more than fits.
  while (!parser.is_done())
    check_request(state_->advance(parser, state_->for_at_most(client_timeout)));
  return std::move(parser.get().body());
}

void Client::add_headers(Headers headers) { state_->further_headers.merge(headers); }

bool Client::wants_body(unsigned status) const {
  return state_->parser->get().method() != http::verb::head && status != 204 && status != 304;
}

void Client::send(const Response& response) {
  state_->send_head(response, response.body.size(), wants_body(response.status));
}

void Client::begin_stream(const Response& head) {
  state_->stream = framing_of(head);
  state_->send_head(head, std::nullopt, false);
}

void Client::send_part(std::string_view bytes) {
  if (bytes.empty()) return;  // An empty chunk would end the body.
  if (!state_->has_chunks()) return state_->send(bytes);
  state_->send(
      boost::beast::buffers_to_string(http::make_chunk(asio::buffer(bytes.data(), bytes.size()))));
}

void Client::end_stream() {
  state_->stream.reset();
  if (state_->has_chunks()) state_->send(boost::beast::buffers_to_string(http::make_chunk_last()));
}

void Client::send_error(const RequestError& error) {
  const Json body = error.body(std::string(state_->parser->get().target()));
  if (!state_->stream) return send(json_response(body, error.status()));
  // Any other body is just broken off, so that the client sees that it is not whole.
  if (state_->stream == Framing::none) throw ClientGone();
  send_part(Event{.name = "error", .data = body}.text(*state_->stream));
  end_stream();
}

void Client::refuse(const RequestError& error) {
  send_error(error);
  error_code ignored;
  state_->socket.shutdown(tcp::socket::shutdown_send, ignored);
}

bool Client::is_stopping() const { return state_->stopping; }

/// A client that has closed looks like one that has only finished sending, until it is sent
/// something and resets the connection. Every response begins with an H, so that can go early.
void Client::require_presence() {
  error_code error;
  state_->socket.remote_endpoint(error);
  if (error || state_->stopping) throw ClientGone();
  char next = 0;
  state_->socket.receive(asio::buffer(&next, 1), tcp::socket::message_peek, error);
  if (error != asio::error::eof) return;
  if (state_->stream) {
    send_part(sign_of_life(*state_->stream));
  } else if (!std::exchange(state_->has_sent_a_byte, true)) {
    state_->send("H");
  }
}

struct Listener::State : Channel {
  tcp::acceptor acceptor{context};
};

Listener::Listener(const std::string& host, int port, bool shares_port)
    : state_(std::make_unique<State>()) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  error_code error;
  const auto found = tcp::resolver(state_->context)
                         .resolve(bracketed ? host.substr(1, host.size() - 2) : host,
                                  std::to_string(port), tcp::resolver::numeric_service, error);
  if (error)
    throw InputError(fmt::format("--host '{}' is not an address: {}", host, error.message()));
  // A name such as localhost has both kinds of address, and every client can reach IPv4's.
  const auto ipv4 = std::find_if(found.begin(), found.end(), [](const auto& each) {
    return each.endpoint().address().is_v4();
  });
  const tcp::endpoint address = *(ipv4 != found.end() ? ipv4 : found.begin());

  tcp::acceptor& acceptor = state_->acceptor;
  acceptor.open(address.protocol(), error);
  if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
  if (const int on = 1; !error && shares_port)
    setsockopt(acceptor.native_handle(), SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
  if (!error) acceptor.bind(address, error);
  if (error == asio::error::address_in_use)
    throw Error(
        fmt::format("port {} is in use; stop what listens there, or give another --port", port));
  if (error)
    throw Error(fmt::format("cannot listen on {} port {}: {}", host, port, error.message()));
  acceptor.non_blocking(true);
  fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);  // llama-server must not inherit it.
}

Listener::~Listener() = default;

bool Listener::is_loopback() const {
  return state_->acceptor.local_endpoint().address().is_loopback();
}

int Listener::port() const { return state_->acceptor.local_endpoint().port(); }

void Listener::listen() {
  error_code error;
  state_->acceptor.listen(tcp::acceptor::max_listen_connections, error);
  if (error) throw Error(fmt::format("cannot listen on port {}: {}", port(), error.message()));
}

std::optional<Client> Listener::accept(std::chrono::milliseconds patience,
                                       const std::atomic<bool>& stopping) try {
  bool is_waiting = false;
  state_->acceptor.async_wait(tcp::acceptor::wait_read,
                              [&](error_code error) { is_waiting = !error; });
  state_->context.restart();
  state_->context.run_for(patience);
  state_->acceptor.cancel();
  state_->context.run();
  if (!is_waiting) return std::nullopt;
  auto client = std::make_unique<Client::State>(stopping);
  state_->acceptor.accept(client->socket);
  client->socket.set_option(tcp::no_delay(true));  // Each token is sent at once.
  client->socket.non_blocking(true);
  return Client(std::move(client));
} catch (const boost::system::system_error& failure) {
  if (failure.code() == asio::error::no_descriptors) std::this_thread::sleep_for(patience);
  return std::nullopt;
}

}  // namespace tauloop::server
