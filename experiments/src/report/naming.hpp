#pragma once

// What the report calls a sampler setting, and the colour that it gives it.

#include "report/results.hpp"

#include <tauloop/io/json.hpp>

#include <string>

namespace tauloop::report {

/// A match is missed if the mean is further than this from its target, in bits.
inline constexpr double match_tolerance = 0.25;

/// It is missed too unless half of the runs are within this of the target. A mean can be on target
/// only because some runs collapse into loops while the others are far too wild.
inline constexpr double match_run_tolerance = 1;

/// Sets a measured arm's `name`, `settings` and `match_problem`. `config` is its config, with
/// every key of this release.
void name_arm(Arm& arm, const internal::Json& config);

/// "RRGGBB". None is black or grey: those are for human text, and for lines that are no sampler's.
std::string sampler_colour(std::size_t number);

}  // namespace tauloop::report
