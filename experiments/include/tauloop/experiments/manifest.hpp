#pragma once

// What a results folder holds: study.json lists the runs, and traces/ID.jsonl exists once a run is
// finished. Judges and own metrics add judged/ and metrics.json. The report is made from these
// alone.

#include <tauloop/experiments/study.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tauloop {

/// A part that may give other tokens in another release, such as "loop_guard", and the number of
/// its tuning, from 1.
using Tunings = std::map<std::string, int>;

/// This release's tunings of the parts that a config uses. `config` is as Config::json() writes it.
Tunings tunings_of(const std::string& config);

struct Manifest {
  struct Model {
    std::string name;
    std::string revision;
    int vocab_size = 0;
    std::map<std::string, std::string> options = {};  ///< Its back end, dtype, device and so on.

    // Format 1 has neither of these.
    std::string files = {};  ///< A digest of a local model's files, its tokenizer among them.
    std::vector<Token> end_of_text = {};

    void follow(const ModelInfo& info);
  };

  /// One variant on one model, or the human references at one length.
  struct Arm {
    std::string id;
    std::size_t model = 0;
    std::string sampler;
    std::string label;
    std::string group;
    bool showcase = false;
    int tokens = 0;

    /// A matched key comes last, and has no value until the pilots have found it.
    std::vector<Setting> swept;
    std::optional<double> matched_cross_entropy;
    bool matched_at_edge = false;  ///< The search ended at an end of its range.

    std::string config;    ///< As `explain --json` prints it.
    std::string judge;     ///< The name of one of `judges`, or empty.
    std::string python;    ///< An own sampler's class and its parameters, or empty.
    Tunings tunings = {};  ///< Those that made all its runs and pilots.

    bool human() const { return sampler == human_sampler; }

    void follow(const Recipe& recipe) {
      config = recipe.config;
      python = recipe.own.target.empty() ? "" : recipe.own.target + " " + recipe.own.params;
    }
  };

  struct Run {
    std::string id;  ///< A digest of what decides its tokens, but for revisions and tunings.
    std::size_t arm = 0;
    std::size_t prompt = 0;
    std::optional<std::uint64_t> seed;
  };

  struct Metric {
    std::string column;
    std::string code;  ///< A digest of its name and its file.
  };

  /// Lists a study's runs. Its variants' arms come first, variant by variant and model by model.
  static Manifest plan(const Study& study);

  static std::filesystem::path path_in(const std::filesystem::path& folder) {
    return folder / "study.json";
  }
  static std::filesystem::path trace_in(const std::filesystem::path& folder,
                                        const std::string& id) {
    return folder / "traces" / (id + ".jsonl");
  }

  /// The same text as its judge reads it.
  static std::filesystem::path judge_trace_in(const std::filesystem::path& folder,
                                              const std::string& id, const std::string& judge);

  /// Throws InputError if there is none, or it is damaged, or it is of a later format.
  static Manifest read(const std::filesystem::path& folder);
  void write(const std::filesystem::path& folder) const;

  /// Unless it is empty, or is there already.
  void add_notice(const std::string& notice);

  int format = 0;                             ///< The format of its file, or 0.
  std::string version;                        ///< Of the last tauloop that added runs.
  std::vector<std::string> earlier_versions;  ///< The others that did.
  std::string title;
  std::string baseline;
  int tokens = 0;
  std::vector<Model> models;
  std::vector<Model> judges;
  std::vector<StudyPrompt> prompts;
  std::vector<std::string> carried_columns;
  StopRules stop;
  Scoring scoring = Scoring::contains;
  std::vector<Metric> metrics;       ///< The study's own.
  std::vector<std::string> notices;  ///< What the user was told of how the study was read.
  std::vector<Arm> arms;
  std::vector<Run> runs;
};

/// 16 hexadecimal digits.
std::string digest_of(const std::string& text);

}  // namespace tauloop
