#pragma once

// Where the two parts that are not in this program are.

#include <filesystem>
#include <string>

namespace tauloop::server {

/// The llama-server that `given` names, or the one on the PATH if that is empty. Throws InputError,
/// which says how to install one.
std::filesystem::path find_llama_server(const std::string& given);

/// The plug-in that was built with this program. Throws Error if it is missing.
std::filesystem::path find_plugin();

}  // namespace tauloop::server
