#include "http.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/format.h>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <algorithm>
#include <limits>

namespace tauloop::server {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;

constexpr std::uint32_t max_head_bytes = 64 << 10;
constexpr std::size_t read_bytes = 16 << 10;

/// These describe one connection, and are not passed on to the next.
bool is_about_connection(std::string_view name) {
  constexpr std::string_view names[] = {
      "connection", "content-length",    "expect", "keep-alive", "te",
      "trailer",    "transfer-encoding", "upgrade"};
  return std::ranges::count(names, name) > 0;
}

template <class View>
std::string string_of(View view) {
  return {view.data(), view.size()};
}

Headers headers_of(const http::fields& fields) {
  Headers headers;
  for (const auto& field : fields)
    headers.emplace(internal::lower_case(string_of(field.name_string())), string_of(field.value()));
  return headers;
}

std::string lines_of(const Headers& headers) {
  std::string lines;
  for (const auto& [name, value] : headers) {
    if (!is_about_connection(name)) lines += fmt::format("{}: {}\r\n", name, value);
  }
  return lines;
}

/// A socket, and the bytes from it that no parser has taken yet.
class Reader {
 public:
  explicit Reader(Socket socket) : socket_(std::move(socket)) {}

  Socket& socket() { return socket_; }

  /// Has the parser take the next piece of its message: the head, or a part of the body.
  template <bool is_request>
  error_code advance(http::basic_parser<is_request>& parser) {
    for (;;) {
      error_code error = http::error::need_more;
      if (buffer_.size() > 0) buffer_.consume(parser.put(buffer_.data(), error));
      if (error != http::error::need_more) return error;
      // Beast sets no limit on a chunk's own header, or on trailers.
      if (buffer_.size() > max_head_bytes) return http::error::header_limit;
      const auto room = buffer_.prepare(read_bytes);
      const std::size_t count = socket_.read({static_cast<char*>(room.data()), room.size()});
      buffer_.commit(count);
      if (count > 0) continue;
      if (!parser.is_header_done() || !parser.need_eof()) return http::error::partial_message;
      parser.put_eof(error);
      return error;
    }
  }

 private:
  Socket socket_;
  boost::beast::flat_buffer buffer_;
};

void check_request(error_code error) {
  if (!error) return;
  if (error == http::error::partial_message) throw ClientGone();
  if (error == http::error::body_limit)
    throw RequestError(
        413, fmt::format("the request is past the limit of {} MiB", max_body_bytes >> 20));
  if (error == http::error::header_limit)
    throw RequestError(
        431, fmt::format("the headers are past the limit of {} KiB", max_head_bytes >> 10));
  throw RequestError(400, "this is not a valid HTTP request: " + error.message());
}

RequestError upstream_failure() { return {502, "llama-server stopped before it had answered"}; }

}  // namespace

struct Client::State {
  explicit State(Socket socket) : reader(std::move(socket)) {}

  bool is_head_request() const { return parser->get().method() == http::verb::head; }

  /// HTTP/1.0 has no chunks, so there a stream ends by closing the connection.
  bool has_chunks() const { return parser->get().version() >= 11; }

  void write(std::string_view bytes) {
    if (!reader.socket().write(bytes)) throw ClientGone();
  }

  /// `framing` is the header line that says where the body ends.
  std::string head_of(const Response& response, const std::string& framing) {
    // With a body left unread, the next request's start is unknown.
    keep_alive = parser->is_done() && parser->keep_alive() && has_chunks();
    return fmt::format("HTTP/1.1 {} {}\r\n{}{}{}{}\r\n", response.status,
                       string_of(http::obsolete_reason(http::int_to_status(response.status))),
                       lines_of(response.headers), lines_of(further_headers), framing,
                       keep_alive ? "" : "connection: close\r\n");
  }

  Reader reader;
  std::unique_ptr<http::request_parser<http::string_body>> parser;
  Headers further_headers;
  bool keep_alive = true;
  std::optional<std::string> stream_type;  ///< The content type of a stream that has begun.
};

Client::Client(Socket socket) : state_(std::make_unique<State>(std::move(socket))) {}
Client::~Client() = default;

int Client::socket_number() const { return state_->reader.socket().number(); }

std::optional<Request> Client::read_head() {
  if (!state_->keep_alive) {
    if (!state_->parser->is_done()) state_->reader.socket().close_gently();
    return std::nullopt;
  }
  state_->further_headers.clear();
  state_->parser = std::make_unique<http::request_parser<http::string_body>>();
  auto& parser = *state_->parser;
  parser.header_limit(max_head_bytes);
  parser.body_limit(max_body_bytes);
  while (!parser.is_header_done()) check_request(state_->reader.advance(parser));
  return Request{string_of(parser.get().method_string()), string_of(parser.get().target()),
                 headers_of(parser.get())};
}

std::string Client::read_body() {
  auto& parser = *state_->parser;
  if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue"))
    state_->write("HTTP/1.1 100 Continue\r\n\r\n");
  while (!parser.is_done()) check_request(state_->reader.advance(parser));
  return std::move(parser.get().body());
}

void Client::add_headers(Headers headers) { state_->further_headers.merge(headers); }

void Client::send(const Response& response) {
  const bool has_body =
      !state_->is_head_request() && response.status != 204 && response.status != 304;
  const std::string length =
      has_body ? fmt::format("content-length: {}\r\n", response.body.size()) : "";
  state_->write(state_->head_of(response, length) + (has_body ? response.body : ""));
}

void Client::begin_stream(const Response& head) {
  state_->stream_type = head.headers.get("content-type");
  state_->write(
      state_->head_of(head, state_->has_chunks() ? "transfer-encoding: chunked\r\n" : ""));
}

void Client::send_part(std::string_view bytes) {
  if (bytes.empty()) return;  // An empty chunk would end the body.
  state_->write(state_->has_chunks() ? fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes)
                                     : std::string(bytes));
}

void Client::end_stream() {
  state_->stream_type.reset();
  if (state_->has_chunks()) state_->write("0\r\n\r\n");
}

void Client::send_error(const RequestError& error) {
  if (!state_->stream_type) return send(error.response());
  // Any other body is just broken off, so that the client sees that it is not whole.
  if (!state_->stream_type->starts_with("text/event-stream")) throw ClientGone();
  send_part(fmt::format("event: error\ndata: {}\n\n", internal::dumped(error.body())));
  end_stream();
}

struct Upstream::State {
  explicit State(Socket socket) : reader(std::move(socket)) {}

  Reader reader;
  http::response_parser<http::string_body> parser;
  Response head;
};

Upstream::Upstream(std::optional<Socket> socket, const Request& request) {
  if (!socket) throw upstream_failure();
  state_ = std::make_unique<State>(*std::move(socket));
  // An idle connection would hold one of llama-server's few HTTP threads, so none is kept open.
  state_->reader.socket().write(fmt::format(
      "{} {} HTTP/1.1\r\n{}connection: close\r\ncontent-length: {}\r\n\r\n{}", request.method,
      request.target, lines_of(request.headers), request.body.size(), request.body));
  auto& parser = state_->parser;
  parser.header_limit(max_head_bytes);
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  parser.skip(request.method == "HEAD");
  while (!parser.is_header_done()) {
    if (state_->reader.advance(parser)) throw upstream_failure();
  }
  state_->head = {parser.get().result_int(), headers_of(parser.get())};
  // Which origins may read a response is the proxy's decision.
  std::erase_if(state_->head.headers,
                [](const auto& header) { return header.first.starts_with("access-control-"); });
}

Upstream::~Upstream() = default;

const Response& Upstream::head() const { return state_->head; }

bool Upstream::is_stream() const {
  return !state_->parser.is_done() && !state_->parser.content_length();
}

std::string Upstream::read_part() {
  auto& parser = state_->parser;
  while (parser.get().body().empty() && !parser.is_done()) {
    if (state_->reader.advance(parser)) throw upstream_failure();
  }
  return std::exchange(parser.get().body(), {});
}

Response Upstream::read_all() {
  Response response = head();
  for (std::string part = read_part(); !part.empty(); part = read_part()) response.body += part;
  return response;
}

}  // namespace tauloop::server
