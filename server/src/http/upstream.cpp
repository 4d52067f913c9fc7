#include "http/upstream.hpp"

#include "access.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>
#include <tauloop/models/curl.hpp>

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

namespace tauloop::server {

template <auto release>
struct Release {
  void operator()(auto* handle) const { release(handle); }
};

template <class Handle, auto release>
using Owned = std::unique_ptr<Handle, Release<release>>;

namespace {

using Clock = std::chrono::steady_clock;

/// A long reply with log-probabilities has tens of megabytes.
constexpr std::size_t max_response_bytes = 256 << 20;

/// It holds a thread's open HTTPS connection between requests, which saves a handshake.
thread_local Owned<CURLM, curl_multi_cleanup> spare_driver;

}  // namespace

void set_up_upstreams() { curl_global_init(CURL_GLOBAL_DEFAULT); }

Address Address::of_url(const std::string& url) {
  const std::string full = url.find("://") == url.npos ? "http://" + url : url;
  const auto part = [&](CURLUPart which) { return http::part_of(full, which); };
  // The URL is not quoted in these messages, since it may hold a password.
  if (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https")
    throw InputError("--upstream must be an http or https URL, such as http://127.0.0.1:11434");
  if (!(part(CURLUPART_USER) + part(CURLUPART_PASSWORD) + part(CURLUPART_QUERY)).empty())
    throw InputError("--upstream takes no user, password or query; give a key with --upstream-key");

  const std::string host = part(CURLUPART_HOST);
  const std::string port = part(CURLUPART_PORT);
  std::string prefix = part(CURLUPART_PATH);
  for (const std::string_view end : {"/", "/chat/completions", "/v1"}) {
    if (prefix.ends_with(end)) prefix.erase(prefix.size() - end.size());
  }
  return {.name = "the upstream",
          .origin = part(CURLUPART_SCHEME) + "://" + host + (port.empty() ? "" : ":" + port),
          .prefix = prefix,
          // A proxy could read plain HTTP, and could not reach this machine's own servers.
          .may_use_proxy = part(CURLUPART_SCHEME) == "https" && !is_local_name(host)};
}

struct Upstream::State {
  State(Address to, Request sent, Meanwhile then)
      : address(std::move(to)), request(std::move(sent)), meanwhile(std::move(then)) {
    if (!driver) driver.reset(curl_multi_init());
    if (!driver || !curl) throw std::bad_alloc();
  }

  ~State() {
    if (address.hangs_up_in_pauses && has_head) wait_for_pause();
    curl_multi_remove_handle(driver.get(), curl.get());
    spare_driver = std::move(driver);
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl.get(), option, value);
  }

  void set_address() {
    set(CURLOPT_URL, address.origin.c_str());
    set(CURLOPT_REQUEST_TARGET, (address.prefix + request.target).c_str());
    if (!address.socket.empty()) set(CURLOPT_UNIX_SOCKET_PATH, address.socket.c_str());
    if (!address.may_use_proxy) set(CURLOPT_PROXY, "");
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 30L);
    set(CURLOPT_NOSIGNAL, 1L);
    // An idle connection would hold one of llama-server's few HTTP threads.
    if (address.origin.starts_with("http:")) return set(CURLOPT_FORBID_REUSE, 1L);
    http::trust_from_environment(curl.get());
  }

  void add_header(const std::string& line) {
    curl_slist* longer = curl_slist_append(headers.get(), line.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    if (!headers) headers.reset(longer);
  }

  void set_request() {
    // A name without a value takes away libcurl's own.
    for (const std::string name : {"accept", "content-type", "expect"}) {
      if (name == "expect" || !request.headers.contains(name)) add_header(name + ":");
    }
    for (const auto& [name, value] : request.headers) {
      if (!is_about_connection(name)) add_header(fmt::format("{}: {}", name, value));
    }
    set(CURLOPT_HTTPHEADER, headers.get());
    if (request.method == "HEAD") return set(CURLOPT_NOBODY, 1L);
    if (request.method == "GET" && request.body.empty()) return;
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }

  bool take_header(std::string_view line) {
    if (has_head) return true;  // It is a trailer.
    head_bytes += line.size();
    line = internal::trimmed(line);
    if (line.empty()) {
      long status = 0;
      curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
      head.status = static_cast<unsigned>(status);
      has_head = status >= 200;
      if (!has_head) head.headers.clear();
    } else if (const std::size_t colon = line.find(':'); colon < line.find_first_of(" \t")) {
      const std::string name = internal::lower_case(line.substr(0, colon));
      // Which origins may read a response is the proxy's decision.
      if (!name.starts_with("access-control-"))
        head.headers.emplace(name, internal::trimmed(line.substr(colon + 1)));
    }
    return head_bytes <= max_head_bytes && line.find('\r') == line.npos;
  }

  bool take_body(std::string_view bytes) {
    part += bytes;
    return true;
  }

  /// libcurl gives up if fewer bytes are taken than it offers. No exception may unwind through it.
  template <bool (State::*take)(std::string_view)>
  static std::size_t on_bytes(char* data, std::size_t /*one*/, std::size_t size, void* self) try {
    return (static_cast<State*>(self)->*take)({data, size}) ? size : 0;
  } catch (const std::bad_alloc&) {
    return 0;
  }

  void advance() {
    int running = 0;
    if (curl_multi_perform(driver.get(), &running) != CURLM_OK) result = CURLE_RECV_ERROR;
    if (const CURLMsg* message = curl_multi_info_read(driver.get(), &running))
      result = message->data.result;
  }

  /// Returns false if the exchange has ended without that.
  template <class Condition>
  bool wait_for(Condition is_met) {
    constexpr std::chrono::milliseconds pause(100);
    const Clock::time_point began = Clock::now();
    while (!is_met() && !result) {
      curl_multi_poll(driver.get(), nullptr, 0, pause.count(), nullptr);
      advance();
      if (Clock::now() < next_look) continue;
      next_look = Clock::now() + pause;
      meanwhile();
      if (!is_met() && Clock::now() - began > address.longest_silence) {
        throw RequestError(504, fmt::format("{} sent nothing for {} s; see --upstream-timeout",
                                            address.name, address.longest_silence.count()));
      }
    }
    return is_met();
  }

  /// Ollama's model stops answering for good if a client hangs up while a token is queued. So this
  /// reads on until several tokens have come one at a time, which shows that the queue is empty.
  void wait_for_pause() {
    constexpr int long_pause_ms = 100;
    const Clock::time_point deadline = Clock::now() + std::chrono::seconds(3);
    for (int pauses = 0; pauses < 4 && !result && Clock::now() < deadline; part.clear()) {
      const Clock::time_point began = Clock::now();
      curl_multi_poll(driver.get(), nullptr, 0, long_pause_ms, nullptr);
      const Clock::duration pause = Clock::now() - began;
      advance();
      if (part.empty() && pause >= std::chrono::milliseconds(long_pause_ms)) return;
      const bool is_single = internal::split(part, '\n').size() == 1;
      pauses = is_single && pause >= std::chrono::milliseconds(2) ? pauses + 1 : 0;
    }
  }

  [[noreturn]] void fail() const {
    const bool is_unreached = result == CURLE_COULDNT_CONNECT ||
                              result == CURLE_COULDNT_RESOLVE_HOST ||
                              result == CURLE_PEER_FAILED_VERIFICATION;
    throw RequestError(
        502, fmt::format("{} {}: {}", address.name,
                         is_unreached ? "cannot be reached" : "stopped before it had answered",
                         cause[0] != 0 ? cause.data() : "it sent no valid response"));
  }

  Address address;
  Request request;
  Meanwhile meanwhile;
  std::chrono::steady_clock::time_point next_look;
  std::array<char, CURL_ERROR_SIZE> cause = {};
  Owned<curl_slist, curl_slist_free_all> headers;
  Owned<CURLM, curl_multi_cleanup> driver = std::move(spare_driver);
  Owned<CURL, curl_easy_cleanup> curl{curl_easy_init()};

  Response head;
  std::size_t head_bytes = 0;
  bool has_head = false;
  std::string part;
  std::optional<CURLcode> result;
};

Upstream::Upstream(Address address, Request request, Meanwhile meanwhile)
    : state_(
          std::make_unique<State>(std::move(address), std::move(request), std::move(meanwhile))) {
  State& state = *state_;
  state.set_address();
  state.set_request();
  state.set(CURLOPT_ERRORBUFFER, state.cause.data());
  state.set(CURLOPT_HEADERFUNCTION, &State::on_bytes<&State::take_header>);
  state.set(CURLOPT_HEADERDATA, &state);
  state.set(CURLOPT_WRITEFUNCTION, &State::on_bytes<&State::take_body>);
  state.set(CURLOPT_WRITEDATA, &state);
  curl_multi_add_handle(state.driver.get(), state.curl.get());
  state.next_look = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  if (!state.wait_for([&] { return state.has_head; })) state.fail();
}

Upstream::~Upstream() = default;

const Response& Upstream::head() const { return state_->head; }

bool Upstream::has_type(std::string_view type) const {
  return head().status == 200 &&
         internal::lower_case(head().headers.get("content-type")).starts_with(type);
}

bool Upstream::marks_its_end() const {
  long version = 0;
  curl_easy_getinfo(state_->curl.get(), CURLINFO_HTTP_VERSION, &version);
  return version >= CURL_HTTP_VERSION_2_0 || head().headers.contains("content-length") ||
         head().headers.contains("transfer-encoding");
}

std::string Upstream::read_part() {
  if (!state_->wait_for([&] { return !state_->part.empty(); }) && state_->result != CURLE_OK)
    state_->fail();
  return std::exchange(state_->part, {});
}

Response Upstream::read_all() {
  Response response = head();
  for (std::string part = read_part(); !part.empty(); part = read_part()) {
    if (response.body.append(part).size() > max_response_bytes)
      throw fault(fmt::format("sent more than {} MiB", max_response_bytes >> 20));
  }
  return response;
}

RequestError Upstream::fault(const std::string& what) const {
  return {502, state_->address.name + " " + what};
}

void relay(Upstream& upstream, Client& client) {
  constexpr std::uint64_t most_held_bytes = 4 << 20;
  const Response& head = upstream.head();
  const std::string length = head.headers.get("content-length");
  if (!client.wants_body(head.status) ||
      (!length.empty() && std::strtoull(length.c_str(), nullptr, 10) <= most_held_bytes))
    return client.send(upstream.read_all());
  client.begin_stream(head);
  for (std::string part = upstream.read_part(); !part.empty(); part = upstream.read_part())
    client.send_part(part);
  client.end_stream();
}

}  // namespace tauloop::server
