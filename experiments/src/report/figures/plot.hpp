#pragma once

// What a figure shows, apart from how it is drawn.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::report {

struct Point {
  double x;
  double y;
  double low = NAN;  ///< These two are the interval of y.
  double high = NAN;
  double x_low = NAN;
  double x_high = NAN;
};

struct Series {
  enum class Style : std::uint8_t {
    line,         ///< With a band.
    marked_line,  ///< The same, with a marker at each point.
    thin_line,
    dashed_line,
    scatter,
    dots,         ///< With bars for the intervals.
    joined_dots,  ///< The same, along a line.
  };

  std::string label;  ///< Empty for none in the legend.
  Style style = Style::line;

  /// A panel's series of one colour are told apart by their dashes and markers.
  std::string colour = "000000";
  std::size_t marker = 0;

  std::vector<Point> points = {};
  bool reference = false;  ///< Theory, a fit or human text, which the others are seen against.
};

/// A figure's axes that have the same label have the same range, so that its panels can be
/// compared.
struct Axis {
  std::string label;
  std::optional<std::pair<double, double>> range = {};  ///< By default, that of the data.
  bool logarithmic = false;
};

struct Panel {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series = {};
  std::vector<std::string> note = {};  ///< Lines of text below the axes.
};

struct Figure {
  std::string name;  ///< Of its files.
  std::string title;
  std::string caption;
  std::vector<Panel> panels = {};

  /// If there are any, the panels stand side by side, and y counts these from the top.
  std::vector<std::string> rows = {};

  std::string svg = {};
};

/// NAME.csv: a row for each point.
std::string data_of(const Figure& figure);

/// NAME.gp: a gnuplot script that draws NAME.pdf from NAME.csv, or NAME.svg if `svg` is set.
std::string script_of(const Figure& figure);

}  // namespace tauloop::report
