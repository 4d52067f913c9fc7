#pragma once

#include "access.hpp"
#include "dialect.hpp"
#include "figures.hpp"
#include "http.hpp"
#include "inspector.hpp"
#include "llama_server.hpp"
#include "settings.hpp"

#include <atomic>
#include <memory>

namespace tauloop::server {

/// Answers clients' requests, most of them by way of llama-server.
class Proxy {
 public:
  Proxy(const LlamaServer& llama_server, Access access, bool inspect);

  /// Until this is called, once, every request gets 503.
  void open(SettingsChooser chooser);

  /// Answers one connection's requests until it ends. Each connection has a thread of its own.
  void serve(Client client);

 private:
  void answer(Request& request, Client& client);
  void answer_without_key(const Request& request, Client& client);
  void list_models(Request request, Client& client);
  void show_metrics(Request request, Client& client);
  void complete(const Request& request, const Dialect& dialect, Client& client);
  Upstream pass_on(const Request& request, Client& client, bool with_key = true) const;

  const LlamaServer& llama_server_;
  Access access_;
  std::unique_ptr<Inspector> inspector_;  ///< Null without --inspect.
  std::unique_ptr<const SettingsChooser> chooser_;
  Metrics metrics_;
  std::atomic<bool> is_open_ = false;
};

}  // namespace tauloop::server
