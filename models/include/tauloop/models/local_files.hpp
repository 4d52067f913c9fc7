#pragma once

// A model that is a folder or a file on this machine. A hub's model has its commit instead.

#include <filesystem>
#include <string>
#include <vector>

namespace tauloop {

/// Its weights, config, tokenizer and chat template, in order of name. None for a hub's name.
std::vector<std::filesystem::path> local_model_files(const std::string& name);

/// A digest of every byte of those files, or nothing if there are none.
std::string local_model_digest(const std::string& name);

}  // namespace tauloop
