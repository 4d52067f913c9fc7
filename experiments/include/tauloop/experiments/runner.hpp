#pragma once

#include <tauloop/experiments/study.hpp>
#include <tauloop/models/language_model.hpp>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace tauloop {

struct RunnerOptions {
  std::filesystem::path folder;
  int threads = 0;
  Progress progress = {};
  Extensions extensions = {};
  bool allow_code = false;              ///< Whether a study's own samplers and metrics may run.
  std::optional<std::string> ray = {};  ///< The address of a cluster for the runs.

  /// Is given each note and warning that comes up once the study has been read.
  std::function<void(const std::string&)> notify = [](const std::string& /*notice*/) {};
};

struct Workload {
  std::size_t runs = 0;
  std::size_t new_runs = 0;
  std::size_t new_tokens = 0;  ///< At most, pilots included.
  double seconds = 0;          ///< Only from `estimate_study`.
};

/// Runs what the locked folder lacks of the study. Whenever it is stopped, the finished runs stay.
Workload run_study(const Study& study, const RunnerOptions& options);

/// Checks the study against its models and times a few steps of each. It writes nothing, and the
/// folder may be empty.
Workload estimate_study(const Study& study, const RunnerOptions& options);

}  // namespace tauloop
