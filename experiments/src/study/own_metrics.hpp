#pragma once

// The values of a study's own metrics. They are kept in metrics.json, so that a report can be made
// without running anyone's code.

#include "study/stored_runs.hpp"

#include <tauloop/experiments/runner.hpp>

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <string>
#include <vector>

namespace tauloop::study {

class OwnValues {
 public:
  /// Empty if the folder has none. Throws InputError if the file is damaged.
  static OwnValues read(const std::filesystem::path& folder);

  /// For each of the manifest's metrics, its value if that has been computed.
  std::vector<std::optional<double>> of(const Manifest& manifest, const Manifest::Run& run,
                                        const StoredRun& stored) const;

  /// A digest of the metric's code, of the files that it imports, and of the run as it sees it. So
  /// a value is never found again once one of those files, the text or the answer has changed.
  std::string key_of(const Manifest::Metric& metric, const Manifest::Run& run,
                     const nlohmann::json& fields) const;

  std::map<std::string, double> by_key;
  std::map<std::string, std::string> imports;  ///< MetricFunction::imports, by the metric's code.
};

/// Computes the values that the folder lacks. `functions` are those of the study's metrics.
void compute_own_metrics(const Study& study, const Manifest& manifest,
                         const std::vector<MetricFunction>& functions,
                         const RunnerOptions& options);

}  // namespace tauloop::study
