#include "proxy.hpp"

#include "completion.hpp"
#include "sampled/sampled_reply.hpp"
#include "text/text_reply.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

namespace tauloop::server {

Proxy::Proxy(const Options& options, const Entrance& entrance, const Access& access,
             Backend& backend, const SettingsChooser& chooser, Capacity& capacity)
    : entrance_(entrance),
      access_(access),
      backend_(backend),
      chooser_(chooser),
      capacity_(capacity),
      has_upstream_(options.upstream.has_value()),
      name_(fmt::format("tauloop-{:x}", Seed::random().value)),
      inspector_(options.inspect ? std::make_unique<Inspector>() : nullptr) {}

void Proxy::serve(Client& client) try {
  for (;;) {
    try {
      std::optional<Request> request = client.read_head();
      if (!request) return;
      answer(*request, client);
    } catch (const RequestError& error) {
      client.send_error(error);
    } catch (const std::bad_alloc&) {
      client.send_error({503, "the server has run out of memory"});
    } catch (const std::exception& error) {
      client.send_error({500, error.what()});
    }
  }
} catch (const ClientGone&) {
  // Unwinding has closed the connection to the back end too, which frees the request's slot.
}

void Proxy::answer(Request& request, Client& client) {
  client.add_headers(access_.check_origin(request));
  if (request.method == "OPTIONS") return client.send({204});  // A browser sends no key with it.
  if (!(request.path() + "/").starts_with(entrance_.prefix + "/") || request.path().empty())
    throw RequestError(404, fmt::format("every path here begins with {}/", entrance_.prefix));
  request.target.erase(0, entrance_.prefix.size());
  if (!request.target.starts_with('/')) request.target.insert(0, "/");
  if (request.headers.get("via").find(name_) != std::string::npos)
    throw RequestError(508, "--upstream leads back to this same server");
  if (!is_open_) throw RequestError(503, "the model is loading");
  if (!access_.admits(request)) return answer_without_key(request, client);
  if (internal::lower_case(request.headers.get("upgrade")) == "websocket")
    throw RequestError(501,
                       "tauloop serve does not pass WebSockets on, and cannot sample for them");
  if (const std::string earlier = request.headers.get("via"); has_upstream_)
    request.headers.set("via", (earlier.empty() ? "1.1 " : earlier + ", 1.1 ") + name_);

  Capacity::Share share(capacity_);
  share.add(client.most_body_bytes(), 0);
  request.body = client.read_body();
  share.add(0, std::min(count_values(request.body), max_json_values));

  const std::string path = request.path();
  if (Inspector::has_route(path)) {
    if (!inspector_)
      throw RequestError(404, "no replies are kept; start tauloop serve with --inspect");
    client.add_headers({{"cache-control", "no-store"}});
    return client.send(inspector_->get(path));
  }
  if (request.method == "GET" && path == "/metrics") return show_metrics(request, client);
  if (kept_streams_.answer(request, client)) return;
  if (const std::optional<Form> form = form_of(request, client))
    return complete(request, *form, client);
  backend_.pass_on(std::move(request), client);
}

void Proxy::answer_without_key(const Request& request, Client& client) {
  // This makes a browser ask for the key, as a password.
  if (Inspector::has_route(request.path())) {
    client.add_headers({{"www-authenticate", R"(Basic realm="Give the API key as the password")"}});
  } else if ((request.method == "GET" || request.method == "HEAD") &&
             backend_.answer_public(request, client)) {
    return;
  }
  throw RequestError(401,
                     "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'");
}

/// Ours follow the back end's own, if it has any.
void Proxy::show_metrics(Request request, Client& client) {
  for (const char* name : {"accept", "accept-encoding"}) request.headers.erase(name);
  Response response{200, {{"content-type", "text/plain; version=0.0.4"}}};
  try {
    Upstream upstream = backend_.send(std::move(request), while_present(client));
    if (upstream.head().status == 401 || upstream.head().status == 403)
      return relay(upstream, client);
    if (upstream.has_type("text/plain")) response.body = upstream.read_all().body;
  } catch (const RequestError&) {
    response.body.clear();  // Ours are wanted most when it is down.
  }
  response.body += metrics_.text();
  client.send(response);
}

/// Nothing unless tauloop has a part in the request.
std::optional<Form> Proxy::form_of(const Request& request, Client& client) {
  const std::optional<Form> form =
      request.method == "POST" ? form_of_route(request.path()) : std::nullopt;
  if (!form) return std::nullopt;
  if (!has_upstream_) return is_ollamas(*form) ? std::nullopt : form;
  if (request.path() == "/completions" &&
      backend_.engine(request, while_present(client)) != Engine::llama_cpp)
    return Form::completion;
  return can_guard_text(request) ? form : std::nullopt;
}

void Proxy::complete(Request& request, Form form, Client& client) {
  const Completion completion(request, form);
  const Model model =
      backend_.find_model(text_at(completion.fields(), "model"), request, while_present(client));
  const Settings settings = chooser_.choose(completion.fields(), model);
  if (!model.preset.empty()) {  // A router knows only the model's own name.
    ObjectText body(request.body);
    body.set("model", model.name);
    request.body = body.text();
  }
  if (const std::string reason = model.is_hooked() ? why_unsampled(completion, settings)
                                                   : why_unguarded(completion, settings);
      !reason.empty()) {
    const TextRequest own(completion, settings, backend_, while_present(client));
    Upstream upstream = own.send(own.first(false));
    return relay_unused(upstream, client, &completion.dialect(), reason);
  }

  const auto drafts = std::make_shared<Drafts>();
  if (inspector_) inspector_->add(drafts, settings);
  Recipient recipient(client, completion.is_stream() ? kept_streams_.begin(request) : nullptr);
  const Reply::Context context{completion, settings, model, backend_, *drafts, recipient, metrics_};
  if (model.is_hooked()) return SampledReply(context, inspector_ != nullptr).write();
  TextReply(context, proofs_).write();
}

}  // namespace tauloop::server
