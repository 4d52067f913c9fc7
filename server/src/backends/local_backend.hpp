#pragma once

#include "backends/backend.hpp"
#include "backends/llama_log.hpp"
#include "backends/llama_server.hpp"
#include "backends/llama_settings.hpp"
#include "backends/model_names.hpp"

#include <tauloop/server/serve.hpp>

#include <atomic>
#include <map>
#include <mutex>

namespace tauloop::server {

/// A llama-server that we run. It has one model, or is a router that starts others as they are
/// asked for. Each model has to show that our plug-in samples for it. If it cannot, it gets the
/// loop guard from its text alone.
class LocalBackend final : public Backend {
 public:
  /// The arguments must outlive it.
  LocalBackend(const Options& options, const LlamaSettings& settings, const Terminal& terminal);

  Started start(const Meanwhile& meanwhile) override;
  void watch(bool has_started) override;
  void stop() override { server_.stop(); }

  Upstream send(Request request, Meanwhile meanwhile) override;
  Model find_model(const std::string& name, const Request& request,
                   const Meanwhile& meanwhile) override;
  Engine engine(const Request& /*request*/, const Meanwhile& /*meanwhile*/) override {
    return Engine::llama_cpp;
  }
  void pass_on(Request request, Client& client) override;
  bool answer_public(const Request& request, Client& client) override;

 private:
  bool is_healthy(const Meanwhile& meanwhile);
  Json ask(const Request& request, const Meanwhile& meanwhile);
  std::optional<ModelNames::Found> find_name(const std::string& name, const Meanwhile& meanwhile);
  Model examine(const std::string& name, const std::string& autoload, const Meanwhile& meanwhile);
  void drop_preset(Request& request, const Meanwhile& meanwhile);

  const LlamaSettings& settings_;
  const Terminal& terminal_;
  LlamaServer server_;
  LlamaLog log_;
  Json props_;  ///< As they were at the start.
  bool is_router_ = false;
  std::atomic<bool> lacks_hooks_ = false;

  std::mutex mutex_;  ///< For these two.
  ModelNames names_;
  std::map<std::string, Model> models_;
};

}  // namespace tauloop::server
