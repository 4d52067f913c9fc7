#pragma once

#include "backends/backend.hpp"

#include <tauloop/server/serve.hpp>

#include <atomic>
#include <chrono>
#include <string>

namespace tauloop::server {

/// A server that is already running, and that may come and go.
class RemoteBackend final : public Backend {
 public:
  /// `has_own_keys` is whether a client's key is the proxy's, and so must not reach the upstream.
  RemoteBackend(const Options& options, bool has_own_keys, const Terminal& terminal);

  Started start(const Meanwhile& meanwhile) override;
  Upstream send(Request request, Meanwhile meanwhile) override;
  Model find_model(const std::string& name, const Request& /*request*/,
                   const Meanwhile& /*meanwhile*/) override {
    return {name};
  }
  Engine engine(const Request& request, const Meanwhile& meanwhile) override;
  void pass_on(Request request, Client& client) override;
  bool answer_public(const Request& request, Client& client) override;

 private:
  Address address_;
  std::string key_;
  bool has_own_keys_;
  const Terminal& terminal_;

  std::atomic<Engine> engine_ = Engine::unknown;
  std::atomic<std::chrono::steady_clock::time_point> is_known_until_ = {};
};

}  // namespace tauloop::server
