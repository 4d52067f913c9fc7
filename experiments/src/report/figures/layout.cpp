#include "report/figures/layout.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace tauloop::report {
namespace {

/// All lengths here are in inches. These are a journal's text width, and one column of it.
constexpr double page_width = 6.5;
constexpr double column_width = page_width / 2;

/// gnuplot lays a legend out by the number of letters, each taken as this wide.
constexpr double letter_width = 0.066;

constexpr double title_height = 0.27;
constexpr double x_axis_height = 0.42;
constexpr double y_axis_width = 0.52;

/// The distance between tics: 1, 2 or 5 times a power of ten, so that there are about five.
double round_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5)));
  const double times = span / 5 / power;
  if (times <= 1.4) return power;
  if (times <= 3) return 2 * power;
  return times <= 7 ? 5 * power : 10 * power;
}

Range range_of(const Figure& figure, const Panel& own, bool is_x) {
  const auto axis_of = [&](const Panel& panel) -> const Axis& { return is_x ? panel.x : panel.y; };
  const Axis& axis = axis_of(own);
  double low = NAN;
  double high = NAN;
  for (const Panel& panel : figure.panels) {
    if (axis_of(panel).label != axis.label) continue;
    for (const Series& series : panel.series) {
      for (const Point& point : series.points) {
        if (!std::isfinite(point.x + point.y)) continue;
        const double value = is_x ? point.x : point.y;
        low = std::fmin(low, std::fmin(value, is_x ? point.x_low : point.low));
        high = std::fmax(high, std::fmax(value, is_x ? point.x_high : point.high));
      }
    }
  }
  if (axis.range) std::tie(low, high) = *axis.range;
  if (std::isnan(low)) low = high = 1;
  if (axis.logarithmic) return {low / 1.3, high * 1.3, 10};
  // An axis that could as well start at 0 does, so that small differences do not look large.
  if (!axis.range && low > 0 && low < high / 3) low = 0;
  const double span =
      high - low > 1e-6 * std::abs(high) ? high - low : std::max(1.0, std::abs(high));
  const double margin = span * (high > low ? 0.035 : 0.5);  // Room for a marker at either end.
  return {low - margin, high + margin, round_step(span)};
}

using Legend = std::vector<std::tuple<std::string, std::string, Series::Style>>;

Legend legend_of(const Panel& panel) {
  Legend legend;
  for (const Series& series : panel.series) {
    if (!series.label.empty()) legend.emplace_back(series.label, series.colour, series.style);
  }
  return legend;
}

std::size_t rows_for(const Legend& legend, double width) {
  std::size_t longest = 0;
  for (const auto& entry : legend)
    longest = std::max(longest, std::min(std::get<0>(entry).size(), longest_name));
  const double entry_width = letter_width * static_cast<double>(longest + 7);  // With its sample.
  const auto columns = std::max<std::size_t>(1, static_cast<std::size_t>(width / entry_width));
  return (legend.size() + columns - 1) / columns;
}

void lay_out_grid(const Figure& figure, Layout& layout) {
  const std::span<const Panel> panels = figure.panels;
  const std::size_t columns = std::min<std::size_t>(2, panels.size());
  layout.width = columns == 1 ? 4.4 : page_width;
  const double cell_width = columns == 1 ? layout.width : column_width;
  const double axes_height = !panels[0].note.empty() ? 1.05 : 0.58 * cell_width;
  const bool shares_legend = std::ranges::all_of(
      panels, [&](const Panel& panel) { return legend_of(panel) == legend_of(panels[0]); });
  for (std::size_t first = 0; first < panels.size(); first += columns) {
    const double top = layout.height + title_height + (first > 0 ? 0.06 : 0);
    const double below = top + axes_height + x_axis_height;
    std::size_t lines = 0;
    for (std::size_t i = first; i < std::min(first + columns, panels.size()); ++i) {
      const double left = cell_width * static_cast<double>(i - first);
      layout.panels.push_back({left + y_axis_width, left + cell_width - 0.14, top,
                               top + axes_height, range_of(figure, panels[i], true),
                               range_of(figure, panels[i], false),
                               shares_legend ? 0 : rows_for(legend_of(panels[i]), cell_width - 0.3),
                               left + 0.3, below});
      lines = std::max({lines, layout.panels.back().legend_rows, panels[i].note.size()});
    }
    layout.height = below + line_height * static_cast<double>(lines) + 0.06;
  }
  if (!shares_legend) return;
  PanelLayout& last = layout.panels.back();
  last.legend_rows = rows_for(legend_of(panels[0]), layout.width - 0.3);
  last.legend_left = 0.3;
  last.legend_top = layout.height - 0.06;
  layout.height += line_height * static_cast<double>(last.legend_rows);
}

void lay_out_rows(const Figure& figure, Layout& layout) {
  constexpr double gap = 0.2;
  constexpr double row_height = 0.16;
  std::size_t longest = 0;
  for (const std::string& name : figure.rows)
    longest = std::max(longest, std::min(name.size(), longest_name));
  const double names_width = 0.2 + 0.055 * static_cast<double>(longest);
  const auto rows = static_cast<double>(figure.rows.size());
  const double each = (page_width - names_width) / static_cast<double>(figure.panels.size());
  const double bottom = title_height + row_height * (rows + 0.4);
  for (const Panel& panel : figure.panels) {
    const double left = names_width + each * static_cast<double>(layout.panels.size());
    Range x = range_of(figure, panel, true);
    x.step = (panel.x.range.value().second - panel.x.range.value().first) / (each > 1.4 ? 4 : 2);
    layout.panels.push_back(
        {left, left + each - gap, title_height, bottom, x, {rows - 0.3, -0.7, 1}});
  }
  layout.width = page_width;
  layout.height = bottom + x_axis_height;
}

}  // namespace

Layout::Layout(const Figure& figure) {
  if (figure.rows.empty()) {
    lay_out_grid(figure, *this);
  } else {
    lay_out_rows(figure, *this);
  }
}

}  // namespace tauloop::report
