#include "statistics/student.hpp"

#include <unsupported/Eigen/SpecialFunctions>

#include <cmath>

namespace tauloop::student {

double two_sided_p(double t, double degrees) {
  return Eigen::numext::betainc(degrees / 2, 0.5, degrees / (degrees + t * t));
}

double critical_value(double degrees) {
  // It falls from 12.71 at one degree of freedom to 1.96.
  double low = 1.9;
  double high = 13;
  while (high - low > 1e-7) {
    const double middle = (low + high) / 2;
    (two_sided_p(middle, degrees) > 0.05 ? low : high) = middle;
  }
  return high;
}

}  // namespace tauloop::student
