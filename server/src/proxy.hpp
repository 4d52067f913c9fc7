#pragma once

#include "access.hpp"
#include "backends/backend.hpp"
#include "capacity.hpp"
#include "dialect.hpp"
#include "entrance.hpp"
#include "figures.hpp"
#include "inspector.hpp"
#include "kept_streams.hpp"
#include "settings.hpp"
#include "text/probes.hpp"

#include <atomic>
#include <memory>
#include <optional>

namespace tauloop::server {

/// Answers clients' requests, most of them by way of the back end.
class Proxy {
 public:
  /// The references must outlive it.
  Proxy(const Options& options, const Entrance& entrance, const Access& access, Backend& backend,
        const SettingsChooser& chooser, Capacity& capacity);

  /// Until this is called, every request gets 503.
  void open() { is_open_ = true; }

  /// Answers one connection's requests until it ends. Each connection has a thread of its own.
  void serve(Client& client);

  /// Is called now and then.
  void tidy() { kept_streams_.forget_expired(); }

 private:
  void answer(Request& request, Client& client);
  void answer_without_key(const Request& request, Client& client);
  void show_metrics(Request request, Client& client);
  std::optional<Form> form_of(const Request& request, Client& client);
  void complete(Request& request, Form form, Client& client);

  const Entrance& entrance_;
  const Access& access_;
  Backend& backend_;
  const SettingsChooser& chooser_;
  Capacity& capacity_;
  bool has_upstream_;
  std::string name_;                      ///< It marks the requests that we pass on.
  std::unique_ptr<Inspector> inspector_;  ///< Null without --inspect.
  KeptStreams kept_streams_;
  Proofs proofs_;
  Metrics metrics_;
  std::atomic<bool> is_open_ = false;
};

}  // namespace tauloop::server
