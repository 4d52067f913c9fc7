#include "backends/local_backend.hpp"

#include "completion.hpp"
#include "http/json_text.hpp"
#include "reply.hpp"
#include "sampled/generation.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <thread>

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

/// Whether a POST to this path is known to generate nothing.
bool is_plain_route(const std::string& path) {
  constexpr std::string_view routes[] = {"/apply-template", "/chat/completions/control",
                                         "/cors-proxy",     "/detokenize",
                                         "/embedding",      "/embeddings",
                                         "/lora-adapters",  "/props",
                                         "/rerank",         "/reranking",
                                         "/streams/lookup", "/tokenize",
                                         "/tools"};
  return path.starts_with("/slots/") || path.starts_with("/models") ||
         path.ends_with("/count_tokens") || path.ends_with("/input_tokens") ||
         std::ranges::count(routes, without_version(path)) > 0;
}

}  // namespace

LocalBackend::LocalBackend(const Options& options, const LlamaSettings& settings,
                           const Terminal& terminal)
    : settings_(settings),
      terminal_(terminal),
      server_(find_llama_server(options.llama_server), settings),
      log_(settings.shows_whole_log()) {
  const std::string model = settings.model();
  terminal.note(model.empty() ? "Starting " + server_.program()
                              : fmt::format("Loading {} with {}", model, server_.program()));
}

bool LocalBackend::is_healthy(const Meanwhile& meanwhile) try {
  return send({"GET", "/health"}, meanwhile).read_all().status != 503;
} catch (const RequestError&) {
  return false;  // It does not listen yet.
}

/// Sends a request of the proxy's own. A refusal is thrown as it came.
Json LocalBackend::ask(const Request& request, const Meanwhile& meanwhile) {
  const Response response = send(request, meanwhile).read_all();
  Json body = parse_reply(response.body);
  if (response.status == 200 && body.is_object()) return body;
  const std::string message = text_at(field_of(body, "error"), "message");
  throw RequestError(std::max(response.status, 400U),
                     message.empty() ? fmt::format("llama-server answered {} with {}",
                                                   request.path(), response.status)
                                     : message);
}

Backend::Started LocalBackend::start(const Meanwhile& meanwhile) {
  while (!is_healthy(meanwhile)) {
    meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  props_ = ask({"GET", "/props"}, meanwhile);
  is_router_ = field_of(props_, "role") == "router";
  const ModelNames names(ask({"GET", "/v1/models"}, meanwhile));
  const std::string presets = "  Presets, as models: balanced:{0}, creative:{0}, precise:{0}\n";
  names_ = names;
  if (is_router_) {
    return {names.count() == 0
                ? "Ready, but there is no model. Name a GGUF file, or add --models-dir."
                : fmt::format("Ready, with {} to load on request.",
                              internal::counted(names.count(), "model")),
            fmt::format(fmt::runtime(presets), "MODEL"), true};
  }
  const std::string model = fmt::format("  Model:              {}\n", names.first());
  try {
    models_[names.first()] = examine(names.first(), "", meanwhile);
  } catch (const RequestError& error) {
    if (error.status() == 502) throw;
    models_[names.first()] = {names.first()};
    lacks_hooks_ = true;
    return {fmt::format("Ready, but this model writes no text: {}", error.what()), model};
  }
  if (lacks_hooks_) return {"Ready, with the loop guard but without tauloop's sampler.", model};
  return {"Ready, and tauloop's sampler is in use.",
          model + fmt::format(fmt::runtime(presets), names.first()), true};
}

void LocalBackend::watch(bool has_started) {
  const std::optional<std::string> ending = server_.ending();
  for (const std::string& line : log_.add(server_.take_log(), has_started)) terminal_.note(line);
  if (!ending) return has_started ? server_.require_socket() : void();
  if (has_started) {
    throw Error(fmt::format("llama-server {}{}", *ending,
                            settings_.shows_whole_log() ? "" : "; to see its log, add --verbose"));
  }
  const std::string log = log_.end_of_start();
  throw Error(fmt::format("llama-server {} before it was ready{}{}", *ending,
                          log.empty() ? "" : ". The end of its log:\n", log));
}

Upstream LocalBackend::send(Request request, Meanwhile meanwhile) {
  return server_.send(std::move(request), std::move(meanwhile), /*with_key=*/true);
}

/// Has the model write two tokens under a grammar, as a client would, and looks for the plug-in's
/// report of them.
Model LocalBackend::examine(const std::string& name, const std::string& autoload,
                            const Meanwhile& meanwhile) {
  const nlohmann::json trial{{"model", name},
                             {"prompt", "a"},
                             {"n_predict", 2},
                             {"cache_prompt", false},
                             {"grammar", R"(root ::= "qq" "q"*)"}};
  Request request{"POST", "/completion", {}, trial.dump()};
  if (!autoload.empty()) request.set_parameter("autoload", autoload);

  Model model{.name = name, .folder = server_.folder()};
  const Completion completion(request, Form::native);
  const Settings settings{Config::parse("temperature: 0"), ""};
  Drafts drafts;
  Generation generation(completion, settings, model, drafts, false);
  const Json reply = ask(generation.begin_attempt(), meanwhile);
  generation.catch_up();
  generation.require_all_reports();
  if (drafts.all.size() != 1 || !internal::trimmed(text_at(reply, "content")).starts_with("qq")) {
    if (!lacks_hooks_.exchange(true)) {
      terminal_.note(fmt::format(
          "warning: {} cannot load tauloop's sampler, so the loop guard reads only its text. The "
          "controllers, the presets that have one, and the figures of surprise are lost. For "
          "those, use a Linux build that has libllama.so, as llama.cpp's release archives do.",
          server_.program()));
    }
    return {name};
  }
  // A reply shows more settings than /props does, but some of them were the trial's.
  model.defaults = field_of(reply, "generation_settings");
  Request for_props{"GET", "/props"};
  for_props.set_parameter("model", name);
  const Json props = is_router_ ? ask(for_props, meanwhile) : props_;
  model.defaults.update(field_of(field_of(props, "default_generation_settings"), "params"));
  if (!is_router_ || !model.defaults.contains("adaptive_target"))
    model.defaults.update(settings_.unreported_defaults());
  return model;
}

/// A router's models can change, so an unknown name makes us look again.
std::optional<ModelNames::Found> LocalBackend::find_name(const std::string& name,
                                                         const Meanwhile& meanwhile) {
  std::unique_lock lock(mutex_);
  if (auto found = names_.find(name)) return found;
  if (!is_router_) return ModelNames::Found{names_.first()};
  lock.unlock();
  ModelNames names(ask({"GET", "/v1/models"}, meanwhile));
  lock.lock();
  names_ = std::move(names);
  return names_.find(name);
}

Model LocalBackend::find_model(const std::string& name, const Request& request,
                               const Meanwhile& meanwhile) {
  // If the router does not know the name either, it says so in the trial.
  const ModelNames::Found found = find_name(name, meanwhile).value_or(ModelNames::Found{name});
  std::unique_lock lock(mutex_);
  if (!models_.contains(found.model)) {
    lock.unlock();
    Model examined = examine(found.model, request.parameter("autoload"), meanwhile);
    lock.lock();
    models_[found.model] = std::move(examined);
  }
  Model model = models_.at(found.model);
  model.preset = found.preset;
  return model;
}

/// A router goes by the model's name on every route.
void LocalBackend::drop_preset(Request& request, const Meanwhile& meanwhile) {
  const auto own_name = [&](const std::string& name) {
    const auto found = name.empty() ? std::nullopt : find_name(name, meanwhile);
    return found && !found->preset.empty() ? found->model : "";
  };
  if (const std::string own = own_name(request.parameter("model")); !own.empty())
    request.set_parameter("model", own);
  const nlohmann::json fields = nlohmann::json::parse(request.body, nullptr, false);
  if (const std::string own = own_name(text_at(fields, "model")); !own.empty()) {
    ObjectText body(request.body);
    body.set("model", own);
    request.body = body.text();
  }
}

void LocalBackend::pass_on(Request request, Client& client) {
  check_json_limits(request.body);
  const std::string path = request.path();
  // Deleting a preset's entry must not delete its model.
  if (is_router_ && request.method != "DELETE") drop_preset(request, while_present(client));
  if (is_router_ &&
      ((request.method != "GET" && (path.starts_with("/models") || path == "/props")) ||
       !request.parameter("reload").empty())) {
    const std::scoped_lock lock(mutex_);
    models_.clear();  // Their settings may change.
  }
  const bool lists_models = without_version(path) == "/models" && !lacks_hooks_;
  const bool is_edited = request.method == "GET" && (lists_models || path == "/slots");
  // A newer llama-server may generate on a route that we have never heard of.
  const bool may_generate = request.method == "POST" && !is_plain_route(path);
  if (is_edited || may_generate) request.headers.erase("accept-encoding");

  Upstream upstream = send(std::move(request), while_present(client));
  if (may_generate)
    return relay_unused(upstream, client, nullptr, "this route is passed to llama-server as it is");
  if (!is_edited || upstream.head().status != 200) return relay(upstream, client);
  Json body = parse_reply(upstream.read_all().body);
  if (lists_models) list_presets(body);
  if (!lists_models) Generation::restore_settings(body);
  client.send(json_response(body));
}

/// The health check, and the files of llama-server's web page, which then asks for the key itself.
bool LocalBackend::answer_public(const Request& request, Client& client) {
  const std::string path = request.path();
  if (path != "/" && without_version(path) != "/health" && !is_plain_file_name(path)) return false;
  Upstream upstream = server_.send(request, while_present(client), /*with_key=*/false);
  relay(upstream, client);
  return true;
}

}  // namespace tauloop::server
