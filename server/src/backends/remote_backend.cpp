#include "backends/remote_backend.hpp"

#include "access.hpp"
#include "dialect.hpp"
#include "http/json_text.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

namespace tauloop::server {

RemoteBackend::RemoteBackend(const Options& options, bool has_own_keys, const Terminal& terminal)
    : address_(Address::of_url(options.upstream.value_or(""))),
      key_(options.upstream_key.value_or(internal::environment("TAULOOP_UPSTREAM_KEY"))),
      has_own_keys_(has_own_keys),
      terminal_(terminal) {
  check_key(key_);
  address_.longest_silence = std::chrono::seconds(options.upstream_timeout);
}

/// A service may start before the one that it fronts, so that is no error.
Backend::Started RemoteBackend::start(const Meanwhile& meanwhile) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  try {
    engine({"GET", "/"}, [&] {
      meanwhile();
      if (std::chrono::steady_clock::now() > deadline)
        throw RequestError(504, "the upstream does not answer");
    });
  } catch (const RequestError& error) {
    terminal_.note(
        fmt::format("warning: {}. Requests will fail until that changes.", error.what()));
  }
  return {"Ready. The loop guard reads the upstream's text.",
          fmt::format("  Upstream:           {}{}\n", address_.origin, address_.prefix)};
}

Upstream RemoteBackend::send(Request request, Meanwhile meanwhile) {
  // Our key for it may be good for more than the paths under its URL.
  const std::string path = internal::lower_case(request.path());
  for (const char* way_out : {"..", "%2e", "\\"}) {
    if (!address_.prefix.empty() && path.find(way_out) != path.npos)
      throw RequestError(400, "the path may not lead out of the upstream's");
  }
  drop_page_headers(request);
  if (has_own_keys_ || !key_.empty()) drop_keys(request);
  if (!key_.empty()) request.headers.set("authorization", "Bearer " + key_);
  Address address = address_;
  address.hangs_up_in_pauses = engine_ == Engine::ollama || path.starts_with("/api/");
  return {std::move(address), std::move(request), std::move(meanwhile)};
}

Engine RemoteBackend::engine(const Request& request, const Meanwhile& meanwhile) {
  const auto now = std::chrono::steady_clock::now();
  if (now < is_known_until_.load()) return engine_;

  Headers headers = request.headers;
  for (const char* name : {"accept-encoding", "content-type"}) headers.erase(name);
  const Response models = send({"GET", "/v1/models", headers}, meanwhile).read_all();
  const Json list = field_of(parse_reply(models.body), "data");
  const std::string owner = list.is_array() && !list.empty() ? text_at(list[0], "owned_by") : "";
  Engine found = Engine::unknown;
  if (owner == "llamacpp") {
    found = Engine::llama_cpp;
  } else if (owner == "vllm" || owner == "sglang") {
    found = Engine::vllm;
  } else if (parse_reply(send({"GET", "/api/version", headers}, meanwhile).read_all().body)
                 .contains("version")) {
    found = Engine::ollama;
  }
  engine_ = found;
  // A refusal may be for want of a key, or because the server is still loading.
  if (models.status == 200 || models.status == 404)
    is_known_until_ = now + std::chrono::minutes(10);
  return found;
}

void RemoteBackend::pass_on(Request request, Client& client) {
  if (answer_public(request, client)) return;
  if (request.method == "POST" && form_of_route(request.path()))
    client.add_headers({{"x-tauloop", "not used"}});
  Upstream upstream = send(std::move(request), while_present(client));
  relay(upstream, client);
}

/// Ollama has no health check. Ours says that the proxy is up, whatever the upstream does.
bool RemoteBackend::answer_public(const Request& request, Client& client) {
  if (without_version(request.path()) != "/health") return false;
  client.send(json_response({{"status", "ok"}}));
  return true;
}

}  // namespace tauloop::server
