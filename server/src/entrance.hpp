#pragma once

#include "backends/llama_settings.hpp"

#include <tauloop/server/serve.hpp>

#include <string>
#include <vector>

namespace tauloop::server {

/// Where clients find the proxy, and what they need to get in.
struct Entrance {
  /// Our own flags come first, then our variables, and then llama-server's settings. Throws
  /// InputError for a bad one.
  Entrance(const Options& options, const LlamaSettings& llama);

  std::string host = "127.0.0.1";
  int port = 8080;
  bool shares_port;
  std::string prefix;                 ///< Of every path.
  std::vector<std::string> api_keys;  ///< A client needs one of them, if there are any.
  bool needs_no_key;
  std::vector<std::string> allowed_origins;
};

}  // namespace tauloop::server
