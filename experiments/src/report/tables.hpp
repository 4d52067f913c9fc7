#pragma once

// The report's tables. Each kind has one table for each group of settings that it applies to.

#include "report/analysis.hpp"
#include "report/table.hpp"

#include <vector>

namespace tauloop::report {

struct Tables {
  Tables(const Results& results, const Analysis& analysis);

  std::vector<Table> ranking;      ///< The shares of each outcome, best first.
  std::vector<Table> matched;      ///< Level by level.
  std::vector<Table> measures;     ///< The other metrics.
  std::vector<Table> differences;  ///< From the baseline.
};

}  // namespace tauloop::report
