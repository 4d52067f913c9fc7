// Starts the back end, and accepts connections until the server is stopped.

#include <tauloop/server/serve.hpp>

#include "backends/installation.hpp"
#include "backends/local_backend.hpp"
#include "backends/remote_backend.hpp"
#include "proxy.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/import.hpp>
#include <tauloop/io/files.hpp>

#include <fmt/core.h>

#include <deque>
#include <future>
#include <list>
#include <thread>

namespace tauloop::server {
namespace {

using namespace std::chrono_literals;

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

std::unique_ptr<Backend> make_backend(const Options& options, const LlamaSettings& llama,
                                      const Entrance& entrance, const Terminal& terminal) {
  if (options.upstream)
    return std::make_unique<RemoteBackend>(options, !entrance.api_keys.empty(), terminal);
  return std::make_unique<LocalBackend>(options, llama, terminal);
}

class Service {
 public:
  Service(const Options& options, const LlamaSettings& llama, const Entrance& entrance,
          const Access& access, const Terminal& terminal, Listener& listener)
      : options_(options),
        entrance_(entrance),
        terminal_(terminal),
        listener_(listener),
        chooser_(options.config),
        backend_(make_backend(options, llama, entrance, terminal)),
        proxy_(options, entrance, access, *backend_, chooser_, capacity_) {}

  /// The order matters. Requests in flight first get their error, since llama-server has gone.
  /// Idle connections then notice too, and each future waits for its thread.
  ~Service() {
    backend_->stop();
    stopping_ = true;
  }

  [[noreturn]] void run() {
    if (options_.upstream) chooser_.require_no_logits();
    starting_ = std::async(std::launch::async, [this] {
      return backend_->start([this] {
        if (stopping_) throw ClientGone();
      });
    });
    for (;;) {
      std::optional<Client> client = listener_.accept(is_open_ ? 100ms : 10ms, stopping_);
      connections_.remove_if(is_done<void>);
      if (client) take(std::make_shared<Client>(*std::move(client)));
      close_refused();
      terminal_.stop_if_interrupted();
      backend_->watch(is_open_);
      proxy_.tidy();
      if (!is_open_ && is_done(starting_)) open();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  void take(const std::shared_ptr<Client>& client) {
    if (connections_.size() == capacity_.connections()) {
      return refuse(client, fmt::format("the server has its limit of {} connections",
                                        capacity_.connections()));
    }
    try {
      connections_.push_back(std::async(std::launch::async, [this, held = client]() mutable {
        proxy_.serve(*std::exchange(held, nullptr));
      }));
    } catch (const std::exception&) {
      refuse(client, "the server cannot start another thread");
    }
  }

  void refuse(const std::shared_ptr<Client>& client, const std::string& cause) try {
    client->refuse({503, cause});
    refused_.emplace_back(client, Clock::now());
  } catch (const ClientGone&) {
    // It did not wait to be refused.
  }

  void close_refused() {
    while (!refused_.empty() && (refused_.size() > capacity_.connections() ||
                                 Clock::now() - refused_.front().second > 2s))
      refused_.pop_front();
  }

  void open() {
    Backend::Started started;
    try {
      started = starting_.get();
    } catch (const RequestError&) {
      // If it broke off, it is about to end, and its log says why.
      std::this_thread::sleep_for(500ms);
      backend_->watch(false);
      throw;
    }
    if (!started.has_logits) chooser_.require_no_logits();
    backend_->watch(false);
    proxy_.open();
    is_open_ = true;

    const std::string& host = entrance_.host;
    const bool is_ipv6 = host.find(':') != std::string::npos && !host.starts_with('[');
    const std::string url =
        fmt::format(fmt::runtime(is_ipv6 ? "http://[{}]:{}{}" : "http://{}:{}{}"), host,
                    listener_.port(), entrance_.prefix);
    terminal_.note(fmt::format(
        "{}\n"
        "{}"
        "  OpenAI API:         {}/v1\n"
        "{}{}"
        "  Sampled with:       {}\n"
        "Ctrl-C stops it.",
        started.headline, options_.upstream ? "" : fmt::format("  Chat in a browser:  {}\n", url),
        url, options_.inspect ? fmt::format("  Latest replies:     {}/inspect\n", url) : "",
        started.details, chooser_.usual_settings()));
  }

  const Options& options_;
  const Entrance& entrance_;
  const Terminal& terminal_;
  Listener& listener_;
  Capacity capacity_;
  SettingsChooser chooser_;
  std::unique_ptr<Backend> backend_;
  Proxy proxy_;
  std::atomic<bool> stopping_ = false;
  bool is_open_ = false;
  std::future<Backend::Started> starting_;
  std::deque<std::pair<std::shared_ptr<Client>, Clock::time_point>> refused_;
  std::list<std::future<void>> connections_;
};

}  // namespace

void serve(const Options& options, const Terminal& terminal) {
  const LlamaSettings llama(options);
  if (llama.only_prints()) become_llama_server(options);
  if (!llama.model().empty() && !llama.is_downloaded()) require_gguf(llama.model());
  const Entrance entrance(options, llama);
  llama.check(!entrance.api_keys.empty());
  const Access access(entrance);
  Listener listener(entrance.host, entrance.port, entrance.shares_port);
  if (!listener.is_loopback() && entrance.api_keys.empty() && !entrance.needs_no_key) {
    throw InputError(
        fmt::format("other machines can reach --host {}, so it needs a key: add --api-key KEY, or "
                    "set TAULOOP_API_KEY. On a network that you trust, --no-api-key lets anyone in",
                    entrance.host));
  }
  set_up_upstreams();
  listener.listen();
  Service(options, llama, entrance, access, terminal, listener).run();
}

}  // namespace tauloop::server
