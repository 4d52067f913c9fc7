#pragma once

// What a study found, in words. Each sentence is made from the figures that it states.

#include "report/analysis.hpp"
#include "report/wording.hpp"

#include <string>

namespace tauloop::report {

/// Which settings lead a group, how often its runs fall into the traps, and whether its controllers
/// hold their targets.
Words findings_for(const Results& results, const Group& group);

/// How the other settings of a level differ from its first. Nothing if there is only one.
std::string finding_for(const Results& results, const Analysis& analysis, const Level& level);

/// Does it hold its target, where do its traps begin, and does it drift?
std::string finding_for(const Arm& arm);

/// One for each match that missed, or ended at the edge of its range.
Words match_warnings(const Results& results);

}  // namespace tauloop::report
