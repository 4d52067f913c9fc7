#pragma once

#include "subcommands.hpp"

#include <string>
#include <vector>

namespace tauloop::cli {

/// The keys that `serve` accepts, or none if it is open. Someone who has protected llama-server
/// expects the same of us. So each of its own settings for that is honoured, or throws InputError.
std::vector<std::string> api_keys_of(const ServeArguments& arguments);

}  // namespace tauloop::cli
