#pragma once

// `tauloop serve`: a proxy in front of a llama-server that it runs with our sampler preloaded, or
// in front of any server at a URL.

#include <tauloop/internal/node.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

/// As the command line has them. What it leaves out may come from llama-server's variables.
struct Options {
  /// The checked document of --config and --set, which shows what the user left unset. It is null
  /// if there are neither.
  internal::Node config;
  bool inspect = false;

  std::optional<std::string> host;
  std::optional<int> port;
  std::vector<std::string> api_keys;  ///< Each may be a list.
  std::vector<std::string> api_key_files;
  bool needs_no_key = false;  ///< Even if other machines can reach it.
  std::vector<std::string> allowed_origins;

  std::string model;
  std::string llama_server;  ///< Empty for the one on the PATH.
  std::vector<std::string> server_flags;
  bool verbose = false;

  std::optional<std::string> upstream;
  std::optional<std::string> upstream_key;
  int upstream_timeout = 1800;  ///< In seconds.
};

struct Terminal {
  /// Shows a line to the user. Any thread may call it.
  std::function<void(std::string_view)> note;

  /// Is called several times a second, and throws to stop the server.
  std::function<void()> stop_if_interrupted;
};

/// Serves until it is interrupted, or llama-server fails. Either way it ends with an exception,
/// and leaves no process or file behind.
[[noreturn]] void serve(const Options& options, const Terminal& terminal);

}  // namespace tauloop::server
