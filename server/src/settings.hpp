#pragma once

// Which settings a request is sampled with. The first of these that it has rules:
//   1. its `tauloop` field;
//   2. a preset's name after the model's, as in "model.gguf:creative";
//   3. the server's --config;
//   4. its own sampling fields, read as llama.cpp reads them.
// A config that sets only the loop guard and the seed is laid over those fields. In every case the
// server's guard is added, but a config's own guard options win.

#include "message.hpp"
#include "recent_values.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/internal/node.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::server {

struct Settings {
  Config config;
  std::string source;  ///< "tauloop", "model", "config" or "request", for the four cases above.
  std::string preset = {};
  std::uint64_t seed = 0;

  /// The request's sampling fields that a config has overruled.
  std::vector<std::string> set_aside = {};

  /// Where llama.cpp would have sampled the request's own fields differently.
  std::vector<std::string> not_honoured = {};

  /// The defaults if the config has no guard.
  LoopGuardOptions guard() const;

  /// Their part of a reply's `tauloop` object.
  Json summary() const;
};

/// What the proxy learns from llama-server when it has started.
struct ModelFacts {
  std::string name;

  /// Its sampling settings for a request that has none: from its flags, or from the GGUF file.
  nlohmann::json defaults;
};

class SettingsChooser {
 public:
  /// `config` is the checked document of the server's own, or null.
  SettingsChooser(ModelFacts model, internal::Node config)
      : model_(std::move(model)), config_(std::move(config)) {}

  const ModelFacts& model() const { return model_; }

  /// What a request that names no config gets, in words.
  std::string usual_settings() const;

  /// Throws RequestError, which names the field at fault. It never reads a file.
  Settings choose(const nlohmann::json& request) const;

  /// Adds an entry for each preset to llama-server's list of models.
  void list_presets(Json& models) const;

 private:
  struct Named {
    internal::Node document;
    std::string source;
    std::string preset = {};
  };

  Named named_config(const nlohmann::json& request) const;
  internal::Node with_servers_guard(internal::Node document) const;
  Settings ruling_settings(const nlohmann::json& request) const;
  Settings own_fields(const nlohmann::json& request, const internal::Node& laid_over) const;

  ModelFacts model_;
  internal::Node config_;

  /// Importing takes a millisecond, and a front end sends the same fields with every request.
  std::unique_ptr<RecentValues<Settings>> imported_ = std::make_unique<RecentValues<Settings>>();
};

}  // namespace tauloop::server
