#pragma once

#include "backends/installation.hpp"
#include "backends/llama_settings.hpp"
#include "descriptor.hpp"
#include "http/upstream.hpp"

#include <tauloop/server/serve.hpp>

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

namespace tauloop::server {

/// The user's llama-server as a child process, with the plug-in preloaded.
///
/// It listens on a Unix socket in a folder that only this user can enter, and has a random API key
/// that only the proxy knows. It ends, and the folder goes, when this object or this process does.
class LlamaServer {
 public:
  /// `command` is as find_llama_server gives it.
  LlamaServer(std::vector<std::string> command, const LlamaSettings& settings);
  LlamaServer(const LlamaServer&) = delete;
  LlamaServer& operator=(const LlamaServer&) = delete;
  ~LlamaServer();

  const std::string& program() const { return program_; }
  const std::filesystem::path& folder() const { return folder_; }

  /// Sends a request on. Without `with_key`, llama-server answers only for its public files.
  Upstream send(Request request, Meanwhile meanwhile, bool with_key) const;

  /// Throws Error if someone has removed it, so that llama-server can no longer be reached.
  void require_socket() const;

  /// How it ended, such as "exited with status 1", or nothing while it runs.
  std::optional<std::string> ending();

  /// What it has logged since the last call. It blocks if this is not called now and then.
  std::string take_log();

  /// Ends it, so that requests that wait for it get an error.
  void stop();

 private:
  std::string program_;
  std::filesystem::path folder_;
  Descriptor folder_lock_;
  Address address_;
  std::string key_;
  Descriptor lifeline_;  ///< The watchdog acts when this is closed.
  Descriptor log_;
  pid_t watchdog_ = -1;
  pid_t server_ = -1;
  std::optional<int> status_;
};

/// Replaces this process by llama-server, with the user's flags.
[[noreturn]] void become_llama_server(const Options& options);

}  // namespace tauloop::server
