#pragma once

#include <tauloop/experiments/file_lock.hpp>
#include <tauloop/experiments/language_model.hpp>
#include <tauloop/experiments/study.hpp>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace tauloop {

struct RunnerOptions {
  std::filesystem::path folder;
  int threads = 0;
  Progress progress = {};
  Extensions extensions = {};
  bool allow_code = false;              ///< Whether a study's own samplers may run.
  std::optional<std::string> ray = {};  ///< The address of a cluster for the runs.
};

struct Workload {
  std::size_t runs = 0;
  std::size_t new_runs = 0;
  std::size_t new_tokens = 0;  ///< At most, pilots included.
  double seconds = 0;          ///< Only from `estimate_study`.
};

/// Makes the folder if need be, and holds it against other processes. Throws if it is in use, or
/// holds files that a study would replace but did not write.
std::unique_ptr<FileLock> lock_results(const std::filesystem::path& folder);

/// Runs what the locked folder lacks of the study. Whenever it is stopped, the finished runs stay.
Workload run_study(const Study& study, const RunnerOptions& options);

/// Checks the study against its models and times a few steps of each. It writes nothing, and the
/// folder may be empty.
Workload estimate_study(const Study& study, const RunnerOptions& options);

}  // namespace tauloop
