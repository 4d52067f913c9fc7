#pragma once

// Which sampler settings are compared with which, and how they come out.

#include "report/results.hpp"

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace tauloop::report {

/// A corrected p-value under this counts as a clear difference.
inline constexpr double significance = 0.05;

/// Settings that were run on the same model and prompts, to the same length, and so can be ranked.
struct Group {
  std::string title;
  std::set<std::size_t> prompts;

  /// By accuracy if their prompts have answers, and else by the share of runs in a trap.
  bool by_accuracy = false;
  Arms ranked = {};
  std::vector<std::size_t> ranks = {};  ///< From 1. Equal figures have equal ranks.

  /// Of the rest, those that the first is clearly ahead of. The first was picked by its result, so
  /// the p-values are corrected for every pair in the group.
  Arms behind = {};

  const Arm* human = nullptr;  ///< The references of some of its prompts, if there are any.

  /// The ranked settings, and then the human text.
  Arms rows() const;
};

/// The settings of a group that aim at one cross-entropy: matched ones, and controllers at that
/// tau.
struct Level {
  const Group* group;
  double bits;
  Arms arms;  ///< The others are compared with the first.
};

struct Difference : Estimate {
  double adjusted_p = NAN;  ///< By Holm's method, over all the study's comparisons of this metric.

  bool is_clear() const { return adjusted_p < significance; }
};

struct Analysis {
  explicit Analysis(const Results& results);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  /// `arm` less `other`, in each of the results' metrics. The pair must be one of those compared.
  const std::vector<Difference>& differences(const Arm* arm, const Arm* other) const {
    return comparisons.at({arm, other});
  }

  std::vector<Group> groups;
  std::vector<Level> levels;

  /// What each arm's differences in summary.csv are taken from, if anything.
  std::map<const Arm*, const Arm*> baselines;

  std::map<std::pair<const Arm*, const Arm*>, std::vector<Difference>> comparisons;
};

/// 1 for each run that is bored, confused or looping.
std::vector<Observation> trapped_runs(const Arm& arm);

}  // namespace tauloop::report
