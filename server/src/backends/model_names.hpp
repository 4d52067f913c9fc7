#pragma once

// Presets as models. "creative:model.gguf" and "model.gguf:creative" both name that model with that
// preset. Lists have the first, since front ends cut long names short.

#include "http/message.hpp"

#include <map>
#include <optional>
#include <string>

namespace tauloop::server {

class ModelNames {
 public:
  ModelNames() = default;

  /// Reads llama-server's list of models.
  explicit ModelNames(const Json& list);

  struct Found {
    std::string model;  ///< Its own name.
    std::string preset = {};
  };

  /// Nothing unless the name has one of the models in it. A preset's name alone will do if there is
  /// just one. Throws RequestError for a slip in a preset's name.
  std::optional<Found> find(const std::string& name) const;

  const std::string& first() const { return first_; }
  std::size_t count() const { return count_; }

 private:
  std::optional<Found> find_pair(const std::string& model, const std::string& preset) const;

  std::map<std::string, std::string> by_name_;  ///< With aliases, and a path's file name.
  std::map<std::string, std::string> by_stem_;  ///< Without ".gguf".
  std::string first_;
  std::size_t count_ = 0;
};

/// Adds the main presets of each model to llama-server's list.
void list_presets(Json& list);

}  // namespace tauloop::server
