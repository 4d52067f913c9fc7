#pragma once

// How the report writes metrics, numbers and lists.

#include "report/results.hpp"

#include <initializer_list>
#include <string>
#include <vector>

namespace tauloop::report {

using Words = std::vector<std::string>;

/// How one metric is shown. Shares are shown as percentages.
struct MetricFormat {
  std::size_t metric;  ///< Its place among the results' metrics.
  std::string title;
  std::string unit;
  int decimals;
  bool is_share = false;

  std::string heading() const { return unit.empty() ? title : title + " (" + unit + ")"; }

  /// With `sign`, a plus is written too. A value that rounds to zero has neither.
  std::string number(double value, bool sign = false) const;

  /// "1.2 to 3.4", or nothing if there is none.
  std::string interval(const Estimate& estimate) const;
};

MetricFormat format_of(const char* column);

/// Those of the columns that say something of these arms: some arm has a value, and the study lets
/// it vary. With `own`, the study's own metrics follow.
std::vector<MetricFormat> formats_for(const Results& results, const Arms& arms,
                                      std::initializer_list<const char*> columns, bool own = false);

/// The shares of runs that are correct, bored, confused, looping and ended, where they apply.
std::vector<MetricFormat> outcomes_for(const Results& results, const Arms& arms);

/// What settings of equal cross-entropy are compared by.
std::vector<MetricFormat> formats_at_levels(const Results& results, const Arms& arms);

/// "p = 0.012" or "p < 0.001", or nothing for NaN.
std::string p_in_words(double p);

/// "a", "a and b", or "a, b and c". Past `most`, the rest are counted.
std::string listed(Words items, std::size_t most = 6);

}  // namespace tauloop::report
