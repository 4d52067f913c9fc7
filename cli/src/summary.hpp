#pragma once

#include <tauloop/core/state.hpp>
#include <tauloop/experiments/metrics.hpp>

#include <string>

namespace tauloop::cli {

/// Lines on cross-entropy, the target, repetition and the traps.
std::string summary_of(const FinishedRun& run);

/// The warning for a sequence whose tau is out of reach, with what to change.
std::string unreachable_warning(const SequenceState& state);

}  // namespace tauloop::cli
