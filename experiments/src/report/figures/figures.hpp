#pragma once

// Each function gives one figure of the report, with no panels if the study does not support it.

#include "report/analysis.hpp"
#include "report/figures/plot.hpp"

#include <string>

namespace tauloop::report {

/// Only this many groups have a figure of their outcomes.
inline constexpr std::size_t max_outcome_figures = 12;

/// "outcomes", "outcomes-2" and so on.
std::string name_of_outcomes(std::size_t group);

Figure outcomes_figure(const Results& results, const Analysis& analysis, std::size_t number);
Figure frontier_figure(const Results& results, const Analysis& analysis);
Figure judge_figure(const Results& results, const Analysis& analysis);
Figure settings_figure(const Results& results);
Figure temperature_figure(const Results& results);
Figure length_figure(const Results& results);
Figure surprise_figure(const Results& results);
Figure repetition_figure(const Results& results);

inline constexpr const char* cross_entropy_axis = "cross-entropy (bits a token)";

/// More series than this cannot be told apart in one panel.
inline constexpr std::size_t max_series = 7;

/// An empty series in the colour and with the marker of the arm's sampler.
Series series_for(const Results& results, const Arm& arm, std::string label, Series::Style style);

inline Point point_at(double x, const Estimate& y, double scale = 1) {
  return {x, scale * y.mean, scale * y.low, scale * y.high};
}

/// Adds a panel, or several if it has too many series for one. Each gets the reference series. Past
/// a dozen panels, the caption says that the rest are left out.
void add_panels(Figure& figure, const Panel& panel);

/// For a caption: what the intervals of these arms are over.
std::string intervals_in_words(const Arms& arms);

}  // namespace tauloop::report
