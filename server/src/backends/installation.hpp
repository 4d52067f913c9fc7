#pragma once

// Where the two parts that are not in this program are.

#include <filesystem>
#include <string>
#include <vector>

namespace tauloop::server {

/// The command that runs the llama-server which `given` names, or the one on the PATH if that is
/// empty. Throws InputError, which says how to install one.
std::vector<std::string> find_llama_server(const std::string& given);

/// The libraries to preload into llama-server, of which the last is the plug-in that was built with
/// this program. Only Linux has any. Throws Error if it is missing.
std::vector<std::filesystem::path> find_plugin();

}  // namespace tauloop::server
