#pragma once

// Student's t distribution.

namespace tauloop::student {

/// The chance of a value at least as far from 0 as `t`.
double two_sided_p(double t, double degrees);

/// The t whose two-sided p is 0.05.
double critical_value(double degrees);

}  // namespace tauloop::student
