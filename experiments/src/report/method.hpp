#pragma once

// What a reader needs to know to weigh the figures, as it holds for this study.

#include "report/analysis.hpp"
#include "report/wording.hpp"

#include <string>

namespace tauloop::report {

/// What a group's intervals are over, and, with few prompts, what they are conditional on.
/// It names any of the `columns` that only some of the prompts have a value of.
std::string intervals_of(const Group& group, const std::vector<MetricFormat>& columns);

/// How many runs are too short for the trap rule, or nothing if none is. Without this, "no run is
/// confused" would read as praise where the rule could not tell.
std::string short_runs_of(const Group& group);

/// A sentence for each part that these arms ran under more than one tuning.
Words mixed_tunings_of(const Arms& arms);

/// How p-values are corrected.
std::string correction_of(const Analysis& analysis);

/// A paragraph each: the models, how runs end, and what the metrics mean.
Words method_of(const Results& results, const Analysis& analysis);

}  // namespace tauloop::report
