#include "proxy.hpp"

#include "completion.hpp"
#include "reply.hpp"

#include <tauloop/io/strings.hpp>

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace tauloop::server {
namespace {

/// It has no escapes or other marks, by which llama-server could read it as another path.
bool is_plain_file_name(const std::string& path) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return std::ranges::all_of(path, is_plain) && path.find("/.") == path.npos &&
         std::filesystem::path(path).has_extension();
}

/// The health check, and the files of llama-server's web page, which then asks for the key itself.
bool may_be_public(const Request& request) {
  const std::string path = request.path();
  return (request.method == "GET" || request.method == "HEAD") && !Inspector::has_route(path) &&
         (path == "/" || path == "/health" || path == "/v1/health" || is_plain_file_name(path));
}

}  // namespace

Proxy::Proxy(const LlamaServer& llama_server, Access access, bool inspect)
    : llama_server_(llama_server),
      access_(std::move(access)),
      inspector_(inspect ? std::make_unique<Inspector>() : nullptr) {}

void Proxy::open(SettingsChooser chooser) {
  chooser_ = std::make_unique<SettingsChooser>(std::move(chooser));
  is_open_ = true;
}

void Proxy::serve(Client client) try {
  for (;;) {
    try {
      std::optional<Request> request = client.read_head();
      if (!request) return;
      answer(*request, client);
    } catch (const RequestError& error) {
      client.send_error(error);
    } catch (const std::exception& error) {
      client.send_error({500, error.what()});
    }
  }
} catch (const ClientGone&) {
  // Unwinding has closed the connection to llama-server too, which frees the request's slot.
}

void Proxy::answer(Request& request, Client& client) {
  client.add_headers(access_.check_origin(request));
  if (request.method == "OPTIONS") return client.send({204});  // A browser sends no key with it.
  if (!is_open_) throw RequestError(503, "the model is loading");
  if (!access_.admits(request)) return answer_without_key(request, client);
  if (internal::lower_case(request.headers.get("upgrade")) == "websocket")
    throw RequestError(501,
                       "tauloop serve does not pass WebSockets on, and cannot sample for them");
  request.body = client.read_body();

  const std::string path = request.path();
  if (Inspector::has_route(path)) {
    if (!inspector_)
      throw RequestError(404, "no replies are kept; start tauloop serve with --inspect");
    client.add_headers({{"cache-control", "no-store"}});
    return client.send(inspector_->get(path));
  }
  if (request.method == "GET" && (path == "/v1/models" || path == "/models"))
    return list_models(request, client);
  if (request.method == "GET" && path == "/metrics") return show_metrics(request, client);
  if (const Dialect* dialect = Dialect::of_route(path);
      request.method == "POST" && dialect != nullptr)
    return complete(request, *dialect, client);

  check_json_limits(request.body);
  // A newer llama-server may generate on a route that we have never heard of.
  const bool may_generate = request.method == "POST" && !is_plain_route(path);
  if (may_generate) request.headers.erase("accept-encoding");
  Upstream upstream = pass_on(request, client);
  if (!may_generate) return relay(upstream, client);
  relay_unsampled(upstream, client, nullptr, "this route is passed to llama-server as it is");
}

void Proxy::answer_without_key(const Request& request, Client& client) {
  if (may_be_public(request)) {
    Upstream upstream = pass_on(request, client, /*with_key=*/false);
    return relay(upstream, client);
  }
  // This makes a browser ask for the key, as a password.
  if (Inspector::has_route(request.path()))
    client.add_headers({{"www-authenticate", R"(Basic realm="Give the API key as the password")"}});
  throw RequestError(401,
                     "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'");
}

void Proxy::list_models(Request request, Client& client) {
  request.headers.erase("accept-encoding");
  const Response response = pass_on(request, client).read_all();
  if (response.status != 200) return client.send(response);
  Json models = Json::parse(response.body);
  chooser_->list_presets(models);
  client.send(json_response(models));
}

/// Ours follow llama-server's own, which it has only with its flag --metrics.
void Proxy::show_metrics(Request request, Client& client) {
  request.headers.erase("accept-encoding");
  Response response = pass_on(request, client).read_all();
  if (response.status != 200) response = {200, {{"content-type", "text/plain; version=0.0.4"}}};
  response.body += metrics_.text();
  client.send(response);
}

void Proxy::complete(const Request& request, const Dialect& dialect, Client& client) {
  const Completion completion(request, dialect);
  const Settings settings = chooser_->choose(completion.fields());
  if (settings.source == "request" && completion.wants_infill_sampler()) {
    Upstream upstream = pass_on(request, client);
    return relay_unsampled(upstream, client, &dialect,
                           "the request asks for the infill sampler, which tauloop lacks");
  }
  const auto generation = std::make_shared<Generation>(
      llama_server_.folder(), completion.job(settings, inspector_ != nullptr));
  if (inspector_) inspector_->add(generation, settings);
  Reply({completion, settings, chooser_->model(), llama_server_, *generation, client, metrics_})
      .write();
}

Upstream Proxy::pass_on(const Request& request, Client& client, bool with_key) const {
  return llama_server_.send(
      request, [&client] { client.require_presence(); }, with_key);
}

}  // namespace tauloop::server
