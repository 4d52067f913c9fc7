// Starts llama-server, proves that it samples with our plug-in, and then accepts connections.

#include <tauloop/server/serve.hpp>

#include "completion.hpp"
#include "installation.hpp"
#include "llama_server.hpp"
#include "proxy.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/import.hpp>
#include <tauloop/io/files.hpp>

#include <fmt/core.h>
#include <sys/resource.h>

#include <future>
#include <list>
#include <thread>

namespace tauloop::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_connections = 256;

/// A connection needs up to nine descriptors, and a process may usually have 1,024 unless it asks.
void allow_enough_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 16 * max_connections));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void require_gguf(const std::string& path) {
  std::string start(4, '\0');
  internal::open_file(path).read(start.data(), 4);
  if (!internal::is_gguf(start))
    throw InputError(path + " is not a GGUF file, which is the only kind that llama-server loads");
}

template <class Result>
bool is_done(const std::future<Result>& task) {
  return task.wait_for(0s) == std::future_status::ready;
}

/// Sends a request of the proxy's own.
nlohmann::json ask(const LlamaServer& server, const Request& request, const Meanwhile& stop) {
  const Response response = server.send(request, stop).read_all();
  nlohmann::json body = nlohmann::json::parse(response.body, nullptr, false);
  if (response.status != 200 || !body.is_object()) {
    throw Error(
        fmt::format("llama-server cannot serve text with tauloop: it answered {} with {} {}",
                    request.target, response.status, response.body.substr(0, 300)));
  }
  return body;
}

bool is_healthy(const LlamaServer& server, const Meanwhile& stop) {
  try {
    return server.send({"GET", "/health"}, stop).read_all().status != 503;
  } catch (const RequestError&) {
    return false;  // It does not listen yet.
  }
}

/// Has llama-server write one token, as a client would, and looks for the plug-in's report of it.
void prove_sampler(const LlamaServer& server, const std::filesystem::path& program,
                   const Meanwhile& stop) {
  // Its own top_k is there to prove that ours, which comes later in the text, wins.
  const Request request{
      "POST", "/completion", {}, R"({"prompt":"a","n_predict":1,"top_k":40,"cache_prompt":false})"};
  const Completion completion(request, *Dialect::of_route(request.path()));
  Generation generation(server.folder(),
                        completion.job({Config::parse("temperature: 0"), ""}, false));
  ask(server, completion.with_handle(generation.begin_attempt()), stop);
  generation.catch_up();
  if (generation.drafts().size() == 1 && !generation.drafts().front().steps().empty()) return;
  throw Error(fmt::format(
      "{} did not use tauloop's sampler, so it was stopped. The sampler is loaded with LD_PRELOAD, "
      "which needs a build that has libllama.so as a shared library, run directly on this system: "
      "not a static build, a snap, or a script that starts a container. conda-forge's will do "
      "(conda install -c conda-forge llama.cpp), and so will your own with -DBUILD_SHARED_LIBS=ON",
      program.string()));
}

/// Waits until the model is loaded, however long that takes.
ModelFacts start_up(const LlamaServer& server, const std::filesystem::path& program,
                    const Meanwhile& stop) {
  while (!is_healthy(server, stop)) {
    stop();
    std::this_thread::sleep_for(20ms);
  }
  prove_sampler(server, program, stop);
  using Pointer = nlohmann::json::json_pointer;
  return {ask(server, {"GET", "/v1/models"}, stop).at(Pointer("/data/0/id")).get<std::string>(),
          ask(server, {"GET", "/props"}, stop).at(Pointer("/default_generation_settings/params"))};
}

class Service {
 public:
  Service(const Options& options, const Terminal& terminal, Listener& listener, Access access,
          std::filesystem::path program)
      : options_(options),
        terminal_(terminal),
        listener_(listener),
        program_(std::move(program)),
        server_(program_, options),
        proxy_(server_, std::move(access), options.inspect) {}

  /// The order matters. Requests in flight first get their error, since llama-server has gone.
  /// Idle connections then notice too, and each future waits for its thread.
  ~Service() {
    server_.stop();
    stopping_ = true;
  }

  [[noreturn]] void run() {
    terminal_.note(fmt::format("Loading {} with {}", options_.model, program_.string()));
    starting_ = std::async(std::launch::async, [this] {
      return start_up(server_, program_, [this] {
        if (stopping_) throw ClientGone();
      });
    });
    for (;;) {
      if (std::optional<Client> client = listener_.accept(is_open_ ? 100ms : 10ms, stopping_))
        take(*std::move(client));
      terminal_.stop_if_interrupted();
      watch_server();
      if (!is_open_ && is_done(starting_)) open();
    }
  }

 private:
  void take(Client client) try {
    connections_.remove_if(is_done<void>);
    if (connections_.size() == max_connections) {
      return client.send_error(
          {503, fmt::format("the server has its limit of {} connections", max_connections)});
    }
    connections_.push_back(
        std::async(std::launch::async, &Proxy::serve, &proxy_, std::move(client)));
  } catch (const ClientGone&) {
    // It did not wait to be refused.
  }

  /// llama-server's log can quote a prompt. So without --verbose it is kept only from before the
  /// first client's request, to explain a failure to start.
  void watch_server() {
    const std::optional<std::string> ending = server_.ending();
    std::string log = server_.take_log();
    if (options_.verbose && !log.empty()) {
      if (log.ends_with('\n')) log.pop_back();
      terminal_.note(log);
    } else if (!is_open_) {
      start_log_ += log;
    }
    if (!ending) return;
    if (is_open_)
      throw Error(fmt::format("llama-server {}{}", *ending,
                              options_.verbose ? "" : "; to see its log, add --verbose"));
    constexpr std::size_t shown_bytes = 3000;
    if (start_log_.size() > shown_bytes)
      start_log_.erase(0, start_log_.find('\n', start_log_.size() - shown_bytes) + 1);
    throw Error(fmt::format("llama-server {} before it was ready{}{}", *ending,
                            start_log_.empty() ? "" : ". The end of its log:\n",
                            internal::trimmed(start_log_)));
  }

  void open() {
    ModelFacts model;
    try {
      model = starting_.get();
    } catch (const RequestError&) {
      // It broke off, so it is about to end, and its log says why.
      std::this_thread::sleep_for(500ms);
      watch_server();
      throw;
    }
    const std::string name = model.name;
    SettingsChooser chooser(std::move(model), options_.config);
    const std::string usual_settings = chooser.usual_settings();
    proxy_.open(std::move(chooser));
    is_open_ = true;

    const bool is_ipv6 =
        options_.host.find(':') != std::string::npos && !options_.host.starts_with('[');
    const std::string url = fmt::format(fmt::runtime(is_ipv6 ? "http://[{}]:{}" : "http://{}:{}"),
                                        options_.host, listener_.port());
    terminal_.note(fmt::format(
        "Ready, and tauloop's sampler is in use.\n"
        "  Chat in a browser:  {0}\n"
        "  OpenAI API:         {0}/v1\n"
        "{1}"
        "  Model:              {2} ({3})\n"
        "  Presets, as models: {2}:balanced, :creative, :precise and others\n"
        "Ctrl-C stops it.",
        url, options_.inspect ? fmt::format("  Latest replies:     {}/inspect\n", url) : "", name,
        usual_settings));
  }

  const Options& options_;
  const Terminal& terminal_;
  Listener& listener_;
  std::filesystem::path program_;
  LlamaServer server_;
  Proxy proxy_;
  std::atomic<bool> stopping_ = false;
  bool is_open_ = false;
  std::string start_log_;
  std::future<ModelFacts> starting_;
  std::list<std::future<void>> connections_;
};

}  // namespace

void serve(const Options& options, const Terminal& terminal) {
  require_gguf(options.model);
  LlamaServer::check_settings(options.server_flags);
  Access access(options.api_keys, options.allowed_origins);
  Listener listener(options.host, options.port);
  if (!listener.is_loopback() && options.api_keys.empty()) {
    throw InputError(
        fmt::format("other machines can reach --host {}, so it needs a key: add --api-key "
                    "KEY, or set TAULOOP_API_KEY",
                    options.host));
  }
  std::filesystem::path program = find_llama_server(options.llama_server);
  allow_enough_descriptors();
  listener.listen();
  Service(options, terminal, listener, std::move(access), std::move(program)).run();
}

}  // namespace tauloop::server
