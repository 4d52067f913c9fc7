#pragma once

// Which settings a request is sampled with. The first of these that it has rules:
//   1. its `tauloop` field;
//   2. a preset in the model's name, as in "creative:model.gguf";
//   3. the server's --config;
//   4. its own sampling fields, read as llama.cpp reads them.
// A config that sets only the loop guard and the seed is laid over those fields. In every case the
// server's guard is added, but a config's own guard options win.

#include "backends/backend.hpp"
#include "http/message.hpp"
#include "recent_values.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/internal/node.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::server {

struct Settings {
  Config config;
  std::string source;  ///< "tauloop", "model", "config" or "request", for the four cases above.
  std::string preset = {};
  std::optional<std::uint64_t> seed = {};  ///< An upstream may be left to choose its own.

  /// Whether the upstream samples, and we only read its text.
  bool is_upstreams = false;

  /// For an upstream: the config's filters, as fields of a request. Null if it has only the guard.
  nlohmann::json filters = {};

  /// The request's sampling fields that a config has overruled.
  std::vector<std::string> set_aside = {};

  /// Where llama.cpp would have sampled the request's own fields differently.
  std::vector<std::string> not_honoured = {};

  /// The defaults if the config has no guard.
  LoopGuardOptions guard() const;

  /// Their part of a reply's `tauloop` object.
  Json summary() const;
};

class SettingsChooser {
 public:
  /// `config` is the checked document of the server's own, or null.
  explicit SettingsChooser(internal::Node config) : config_(std::move(config)) {}

  /// What a request that names no config gets, in words.
  std::string usual_settings() const;

  /// Throws InputError if the server's config needs logits.
  void require_no_logits() const;

  /// Throws RequestError, which names the field at fault. It never reads a file.
  Settings choose(const nlohmann::json& request, const Model& model) const;

 private:
  struct Named {
    internal::Node document;
    std::string source;
    std::string preset = {};
  };

  Named named_config(const nlohmann::json& request, const Model& model) const;
  internal::Node with_servers_guard(internal::Node document) const;
  Settings ruling_settings(const nlohmann::json& request, const Model& model) const;
  Settings own_fields(const nlohmann::json& request, const Model& model,
                      const internal::Node& laid_over) const;
  Settings for_upstream(const internal::Node& document) const;

  internal::Node config_;

  /// Importing takes a millisecond, and a front end sends the same fields with every request.
  mutable RecentValues<Settings> known_;
};

}  // namespace tauloop::server
