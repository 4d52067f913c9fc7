#pragma once

#include "descriptor.hpp"
#include "http.hpp"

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
  /// Throws InputError for flags or variables that would open it to others, hide it from the proxy,
  /// or promise a protection that the proxy lacks.
  static void check_settings(const std::vector<std::string>& flags);

  LlamaServer(const std::filesystem::path& program, const Options& options);
  LlamaServer(const LlamaServer&) = delete;
  LlamaServer& operator=(const LlamaServer&) = delete;
  ~LlamaServer();

  const std::filesystem::path& folder() const { return folder_; }

  /// Sends a request on. Without `with_key`, llama-server answers only for its public files.
  Upstream send(Request request, Meanwhile meanwhile, bool with_key = true) const;

  /// How it ended, such as "exited with status 1", or nothing while it runs.
  std::optional<std::string> ending();

  /// What it has logged since the last call. It blocks if this is not called now and then.
  std::string take_log();

  /// Ends it, so that requests that wait for it get an error.
  void stop();

 private:
  std::filesystem::path folder_;
  std::string key_;
  Descriptor lifeline_;  ///< The watchdog acts when this is closed.
  Descriptor log_;
  pid_t watchdog_ = -1;
  pid_t server_ = -1;
  std::optional<int> status_;
};

}  // namespace tauloop::server
