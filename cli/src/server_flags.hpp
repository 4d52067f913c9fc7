#pragma once

#include <CLI/App.hpp>

#include <string>
#include <vector>

namespace tauloop::cli {

/// `serve` takes llama-server's command line with its own flags mixed in. This takes out of
/// `words`, which begin with "serve", those that `command` does not know, and returns them.
std::vector<std::string> take_server_flags(std::vector<std::string>& words,
                                           const CLI::App& command);

}  // namespace tauloop::cli
