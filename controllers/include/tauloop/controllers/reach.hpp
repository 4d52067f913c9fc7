#pragma once

#include <tauloop/core/numerics.hpp>
#include <tauloop/core/state.hpp>

#include <cfloat>

namespace tauloop::internal {

/// Decides ControlState::unreachable, for the built-in controllers. `helpless` says that moving mu
/// can do no more about this step's miss.
///
/// A stretch begins with such a miss, and lasts until it is made up for. tau is out of reach once
/// the stretch has 64 steps, and misses 64 bits at 0.25 or more a step.
TAULOOP_PORTABLE void watch_reach(ControlState& state, double miss, bool helpless) {
  if (state.stretch_steps == 0 && !helpless) return;
  const double before = state.stretch_steps == 0 ? miss : state.stretch_miss;
  state.stretch_miss = numerics::clamp(state.stretch_miss + miss, -DBL_MAX, DBL_MAX);
  const auto steps = static_cast<double>(++state.stretch_steps);
  const double owed = before < 0 ? -state.stretch_miss : state.stretch_miss;
  const bool over = owed <= 0 || (steps >= 64 && owed < 0.25 * steps);
  state.unreachable = !over && steps >= 64 && owed >= 64;
  if (over) {
    state.stretch_steps = 0;
    state.stretch_miss = 0;
  }
}

}  // namespace tauloop::internal
