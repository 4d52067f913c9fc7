#pragma once

#include <tauloop/configs/registry.hpp>
#include <tauloop/core/pipeline.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

namespace internal {
struct Node;
}

/// A checked config. A bad one throws InputError with the file, the line, the key, what is allowed
/// and the likeliest correction.
class Config {
 public:
  /// Each is KEY=VALUE, such as `controller.tau=4`, and wins over the file.
  using Overrides = std::vector<std::string>;

  /// Reads a YAML or JSON file or, if there is no such file, the preset of that name.
  static Config load(const std::string& path_or_preset, const Overrides& overrides = {},
                     const Registry& registry = {});

  static Config parse(std::string_view yaml, const Overrides& overrides = {},
                      const Registry& registry = {});

  /// The config that a state was saved under, without its seed. Throws InputError for a state from
  /// before 0.2.0, or of a pipeline that was not made from a config.
  static Config of_saved(std::span<const std::byte> saved, const Registry& registry = {});

  static std::vector<std::string> presets();

  /// A preset's YAML. It never reads a file, so the name may come from anyone.
  static std::string_view preset(const std::string& name);

  Config(const internal::Node& document, const Registry& registry);

  const Pipeline& pipeline() const { return pipeline_; }

  /// Whether it names a token by its text, and so cannot run before `with_vocabulary`.
  bool needs_vocabulary() const;

  /// Whether it needs the vocabulary, or does better with it, as the loop guard does.
  bool uses_vocabulary() const;

  /// A copy whose pipeline knows the tokens' texts.
  Config with_vocabulary(Vocabulary vocabulary) const;

  bool has_seed() const { return seed_.has_value(); }

  /// The config's seed or, if it has none, a new random one at each call.
  Seed seed() const { return seed_ ? Seed{*seed_} : Seed::random(); }

  /// One object with every key and its default filled in. It is a valid config itself. A default
  /// that follows from other keys, such as `mu_init`, is null.
  const std::string& json() const { return json_; }

  /// The chain that will really run, for people.
  const std::string& explanation() const { return explanation_; }

  /// Settings that are valid but will write bad text. The library prints nothing, so show these.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Config() = default;

  /// The constructor's work, without its check of whether the settings are a preset's.
  void read(const internal::Node& document, const Registry& registry);

  Pipeline pipeline_;
  std::optional<std::uint64_t> seed_;
  std::string json_;
  std::string explanation_;
  std::vector<std::string> warnings_;
};

}  // namespace tauloop
