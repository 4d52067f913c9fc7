#pragma once

// Finding the values of matched keys, by pilot runs.

#include <tauloop/experiments/assignment.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tauloop::study {

/// A run of the open model, and where its trace belongs.
struct PendingRun {
  std::filesystem::path trace;
  const Variant* variant;
  std::string matched;  ///< The value of the variant's matched key, if it has one.
  std::size_t prompt;
  std::uint64_t seed;
};

/// Returns each variant's value, under the same key. The searches go through their rounds together,
/// to fill the batches; `execute` must leave a trace for each run. `shared` and `end_of_text` are
/// the open model's.
std::map<std::size_t, std::string> find_matches(
    const std::map<std::size_t, const Variant*>& variants, const Study& study,
    const Assignment& shared, std::span<const Token> end_of_text,
    const std::filesystem::path& folder,
    const std::function<void(std::vector<PendingRun>)>& execute);

}  // namespace tauloop::study
