#pragma once

#include <tauloop/server/serve.hpp>

#include <nlohmann/json.hpp>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

/// The user's settings for llama-server: its flags, its variables and its config.ini. Most just
/// reach it. But it listens only to the proxy, so the proxy has to honour those about clients.
class LlamaSettings {
 public:
  using Names = std::initializer_list<std::string_view>;

  /// In front of an upstream there are none.
  explicit LlamaSettings(const Options& options);

  /// Throws InputError for a setting that cannot be honoured. `has_key` is whether clients need
  /// one.
  void check(bool has_key) const;

  /// The last value of a flag with one of these names, or else the variable's. It may be empty.
  std::string value(Names flag, const char* variable) const;

  /// Whether a flag without a value is given, or its variable is true.
  bool is_on(Names flag, const char* variable = "") const;

  /// The model's file, or what else names it. A router has none.
  std::string model() const;
  bool is_downloaded() const;

  /// Whether llama-server would only print something, such as its version.
  bool only_prints() const;
  bool shows_whole_log() const;

  /// Sampling settings that some builds take as flags, but never report.
  nlohmann::json unreported_defaults() const;

  /// What to run llama-server with, apart from its address.
  std::vector<std::string> flags() const;

  /// It must not see these variables.
  static Names proxys_variables();

 private:
  std::vector<std::string> values(Names flag) const;
  void check_config_files(bool has_key) const;

  const Options& options_;
};

}  // namespace tauloop::server
