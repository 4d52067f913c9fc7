#pragma once

// What a reader needs to know to weigh the figures, as it holds for this study.

#include "report/analysis.hpp"
#include "report/wording.hpp"

#include <string>

namespace tauloop::report {

/// What a group's intervals are over, and, with few prompts, what they are conditional on.
std::string intervals_of(const Group& group);

/// How p-values are corrected.
std::string correction_of(const Analysis& analysis);

/// A paragraph each: the models, how runs end, and what the metrics mean.
Words method_of(const Results& results, const Analysis& analysis);

}  // namespace tauloop::report
