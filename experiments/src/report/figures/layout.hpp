#pragma once

// Where a figure's parts go. Lengths are in inches, from the top left, for type of 8 points.

#include "report/figures/plot.hpp"

#include <vector>

namespace tauloop::report {

inline constexpr double line_height = 0.135;

/// The most bytes of a row's name or a legend's entry.
inline constexpr std::size_t longest_name = 52;

struct Range {
  double low;
  double high;
  double step;  ///< Between tics.
};

struct PanelLayout {
  double left;
  double right;
  double top;
  double bottom;
  Range x;
  Range y;

  std::size_t legend_rows = 0;  ///< 0 for no legend.
  double legend_left = 0;
  double legend_top = 0;
};

struct Layout {
  explicit Layout(const Figure& figure);

  double width = 0;
  double height = 0;
  std::vector<PanelLayout> panels;
};

}  // namespace tauloop::report
