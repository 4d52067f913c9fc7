#pragma once

// `tauloop serve`: a proxy in front of the user's llama-server, which has our sampler preloaded.

#include <tauloop/internal/node.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

struct Options {
  std::string model;
  /// The checked document of --config and --set, which shows what the user left unset. It is null
  /// if there are neither.
  internal::Node config;
  std::string host = "127.0.0.1";
  int port = 8080;
  std::vector<std::string> api_keys;  ///< A client needs one of them, if there are any.
  std::vector<std::string> allowed_origins;
  std::string llama_server;  ///< Empty for the one on the PATH.
  std::vector<std::string> server_flags;
  bool inspect = false;
  bool verbose = false;
};

struct Terminal {
  /// Shows a line to the user.
  std::function<void(std::string_view)> note;

  /// Is called several times a second, and throws to stop the server.
  std::function<void()> stop_if_interrupted;
};

/// Serves until it is interrupted, or llama-server fails. Either way it ends with an exception,
/// and leaves no process or file behind.
[[noreturn]] void serve(const Options& options, const Terminal& terminal);

}  // namespace tauloop::server
