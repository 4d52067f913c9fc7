#pragma once

#include <tauloop/configs/config.hpp>
#include <tauloop/experiments/answers.hpp>
#include <tauloop/experiments/extensions.hpp>
#include <tauloop/internal/keys.hpp>
#include <tauloop/internal/node.hpp>
#include <tauloop/models/prompt.hpp>
#include <tauloop/models/stopping.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tauloop {

inline constexpr std::size_t max_study_variants = 10'000;
inline constexpr std::size_t max_study_runs = 200'000;
inline constexpr std::size_t max_study_models = 100;
inline constexpr std::size_t max_prompt_bytes = 64 << 20;  ///< Of all a study's prompts together.

/// The name that a prompt's reference is scored under, as if it were a sampler.
inline constexpr const char* human_sampler = "human";

struct StudyPrompt : Prompt {
  std::string reference = {};             ///< Its human-written continuation, if it has one.
  std::vector<std::string> answers = {};  ///< Any one of them is right.
  std::map<std::string, std::string> columns = {};  ///< Its list's other cells that are not blank.

  /// All of it that a model is given. Runs are named by this, so a plain text is just itself.
  std::string identity() const;
};

/// A conversation from a JSON or YAML file. Throws InputError unless it awaits a reply.
std::vector<Message> load_messages(const std::filesystem::path& path);

/// A dotted config key and its value.
using Setting = std::pair<std::string, std::string>;

/// A name with settings after it, such as "nucleus top_p=0.9".
std::string label_with(std::string name, const std::vector<Setting>& settings);

/// A search for the value of one key that gives a cross-entropy.
struct Match {
  std::string key;
  double cross_entropy = 0;
  double low = 0;      ///< The value that gives the least cross-entropy.
  double high = 0;     ///< The value that gives the most, which may be the smaller number.
  int pilots = 0;      ///< Runs for each value that is tried.
  bool whole = false;  ///< Whether the key takes whole numbers alone.

  /// With the range that a well-known key has by default, or nothing for any other key.
  static std::optional<Match> usual_for(const std::string& key);
};

/// All that makes a run's pipeline.
struct Recipe {
  std::string config;  ///< As JSON.
  OwnSampler own;
};

/// One sampler at one point of its sweep.
struct Variant {
  std::string sampler;
  std::string group;
  bool showcase = false;
  std::vector<Setting> swept;
  std::optional<Match> match;
  internal::Node document;  ///< The config, with the swept values set.
  OwnSampler own;
  internal::Node params;  ///< Those of `own`, likewise.

  int tokens = 0;
  std::vector<std::size_t> models;
  std::vector<std::size_t> prompts;
  std::vector<std::uint64_t> seeds;
  std::optional<ModelOptions> judge;  ///< A model that scores the texts too.

  /// Sets a key of the config or, after "params.", of the own sampler.
  void set(const std::string& key, internal::Node value);

  /// Each of these has the matched key at `value`, if one is given.
  Config config(const std::string& value = "") const;
  Recipe recipe(const std::string& value = "") const;

  /// What the user set, in one spelling, so that rewriting a study's file does not change it.
  std::string settings(const std::string& value = "") const;

  /// The sampler's name and what sets this variant apart, such as "nucleus top_p=0.9".
  std::string label() const;

  /// The label, the settings and the length.
  std::string identity() const;
};

struct Study {
  /// Throws an InputError that gives the file and the line.
  static Study load(const std::filesystem::path& path);

  static const internal::Keys& keys();

  bool has_answers() const;
  bool has_references() const;

  std::string source;                         ///< The file's text.
  std::vector<std::filesystem::path> inputs;  ///< The other files that it was read from.
  std::string title;
  std::vector<ModelOptions> models;
  std::vector<StudyPrompt> prompts;
  std::vector<std::string> carried_columns;  ///< The names in the prompts' `columns`, in order.
  Scoring scoring = Scoring::contains;
  std::vector<OwnMetric> metrics;
  std::vector<Variant> variants;
  StopRules stop;
  int tokens = 0;

  /// A variant's label, the name of a matched sampler, `human_sampler`, or empty.
  std::string baseline;

  double memory_gib = 0;
  int batch_size = 0;
  std::vector<std::string> notices;  ///< What the user should know of how it was read.
};

}  // namespace tauloop
