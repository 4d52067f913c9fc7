#include "report/figures/plot.hpp"

#include "report/csv.hpp"
#include "report/figures/layout.hpp"
#include "report/markup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace tauloop::report {
namespace {

using Style = Series::Style;

/// The SVG has this many pixels to the PDF's inch.
constexpr double pixels = 150;

/// gnuplot's filled circle, square, triangles, diamond and pentagon. One less is the hollow one.
constexpr std::array<int, 6> markers{7, 5, 9, 13, 11, 15};

constexpr std::array<const char*, 7> dashes{"solid",  "(8,4)",         "(2,3)", "(10,3,2,3)",
                                            "(16,5)", "(8,3,2,3,2,3)", "(2,7)"};

std::string on_one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, ' ');
  return text;
}

/// A long name loses its middle, since its end has the swept value, and the mark of a missed match.
std::string without_middle(const std::string& text, std::size_t longest) {
  if (text.size() <= longest) return text;
  std::size_t tail = text.size() - longest / 2;
  while (tail < text.size() && (text[tail] & 0xC0) == 0x80) ++tail;  // To a character's start.
  return shortened(text, longest / 2) + text.substr(tail);
}

/// A gnuplot string that is only ever text. Between single quotes gnuplot runs no backticks and
/// expands no macros. A quote itself is spliced in, because the scanner misreads some doubled ones.
std::string literal(const std::string& text, std::size_t longest = 64, bool is_format = false) {
  std::string made = "'";
  for (const char letter : on_one_line(without_middle(text, longest))) {
    // Its SVG terminal would leave these two unescaped, so a zero-width space goes into them.
    if ((letter == '#' && made.ends_with('&')) || (letter == '>' && made.ends_with("]]")))
      made += "\u200B";
    if (letter == '\'') {
      made += R"('."'".')";
    } else {
      made.append(is_format && letter == '%' ? 2 : 1, letter);
    }
  }
  return made + "'";
}

bool is_drawn(const Point& point) { return std::isfinite(point.x + point.y); }

bool has(const Series& series, double Point::*field) {
  return std::ranges::any_of(series.points, [&](const Point& point) {
    return is_drawn(point) && std::isfinite(point.*field);
  });
}

/// Adds the parts of a plot command that draw a series: its intervals to `behind`, so that they
/// cover no other series, and the rest to `plots`. `variant` counts the earlier ones of its colour.
void add_plots(const Series& series, std::size_t number, std::size_t variant,
               std::vector<std::string>& behind, std::vector<std::string>& plots) {
  const std::string source = fmt::format("data skip 1 using (x_of({}))", number);
  const std::string colour = fmt::format("lc '#{}'", series.colour);
  const bool bars = series.style == Style::dots || series.style == Style::joined_dots ||
                    series.points.size() == 1;
  if (has(series, &Point::low)) {
    behind.push_back(
        fmt::format("{}:{} {} notitle", source,
                    bars ? "3:4:5 with yerrorbars pt -1 lw 1" : "4:5 with filledcurves", colour));
  }
  if (has(series, &Point::x_low))
    behind.push_back(fmt::format("{}:3:6:7 with xerrorbars pt -1 lw 1 {} notitle", source, colour));

  const int marker =
      markers[(series.marker + variant / 2) % markers.size()] - static_cast<int>(variant % 2);
  const char* dash = dashes[variant % dashes.size()];
  const std::map<Style, std::string> styles{
      {Style::line, fmt::format("lines lw 1.3 dt {} {}", dash, colour)},
      {Style::marked_line,
       fmt::format("linespoints lw 1.3 dt {} pt {} ps 0.65 {}", dash, marker, colour)},
      {Style::thin_line, fmt::format("lines lw 0.5 {}", colour)},
      {Style::dashed_line, fmt::format("lines lw 1 dt {} {}", dashes[1], colour)},
      {Style::scatter, fmt::format("points pt {} ps 0.55 lc '#{}{}'", marker,
                                   series.reference ? "00" : "50", series.colour)},
      {Style::dots, fmt::format("points pt {} ps 0.7 {}", marker, colour)},
      {Style::joined_dots,
       fmt::format("linespoints lw 1.3 dt {} pt {} ps 0.7 {}", dash, marker, colour)}};
  plots.push_back(fmt::format(
      "{}:3 with {} {}", source, styles.at(series.style),
      series.label.empty() ? "notitle" : "title " + literal(series.label, longest_name)));
}

std::string row_names(const Figure& figure, bool shown) {
  std::vector<std::string> tics;
  for (const std::string& name : figure.rows)
    tics.push_back(
        fmt::format("{} {}", literal(shown ? name : "", longest_name, true), tics.size()));
  return fmt::format("set ytics scale 0 ({})\n", fmt::join(tics, ", \\\n  "));
}

std::string frame_of(const Figure& figure, const Layout& layout, std::size_t index) {
  const Panel& panel = figure.panels[index];
  const PanelLayout& place = layout.panels[index];
  const auto across = [&](double inches) {
    return fmt::format("screen {:.4f}", inches / layout.width);
  };
  const auto down = [&](double inches) {
    return fmt::format("screen {:.4f}", 1 - inches / layout.height);
  };
  std::string text = fmt::format(
      "\nunset label\nset lmargin at {}; set rmargin at {}; set tmargin at {}; set bmargin at {}\n",
      across(place.left), across(place.right), down(place.top), down(place.bottom));
  // Labels are placed by hand, since the two terminals would each place them otherwise.
  const auto label = [&](const std::string& words, double x, double y, const char* how) {
    if (!words.empty())
      text +=
          fmt::format("set label {} at {}, {} {}\n", literal(words, 80), across(x), down(y), how);
  };
  label(without_middle(panel.title, 54), place.left, place.top - 0.12, "left font bold");
  label(panel.x.label, (place.left + place.right) / 2, place.bottom + 0.3, "center");
  label(panel.y.label, place.left - 0.41, (place.top + place.bottom) / 2, "center rotate by 90");
  for (std::size_t line = 0; line < panel.note.size(); ++line)
    label(panel.note[line], place.left - 0.3,
          place.bottom + 0.46 + line_height * static_cast<double>(line),
          "left font small tc '#444444'");

  text += fmt::format(
      "{}set logscale x\nset xrange [{:.6g}:{:.6g}]; set xtics {:.6g}; unset mxtics\nset yrange "
      "[{:.6g}:{:.6g}]; ",
      panel.x.logarithmic ? "" : "un", place.x.low, place.x.high, place.x.step, place.y.low,
      place.y.high);
  text += figure.rows.empty() ? fmt::format("set ytics {:.6g}\n", place.y.step)
                              : row_names(figure, index == 0);
  if (place.legend_rows == 0) return text + "unset key\n";
  return text +
         fmt::format("set key at {}, {} top left vertical maxrows {} Left reverse samplen 2.2\n",
                     across(place.legend_left), down(place.legend_top), place.legend_rows);
}

}  // namespace

std::string data_of(const Figure& figure) {
  std::string text =
      csv::row({"series", "x", "y", "y_low", "y_high", "x_low", "x_high", "panel", "label"});
  const auto number = [](double value) {
    return std::isfinite(value) ? fmt::format("{:.6g}", value) : "";
  };
  std::size_t count = 0;
  for (const Panel& panel : figure.panels) {
    for (const Series& series : panel.series) {
      ++count;
      for (const Point& point : series.points) {
        if (!is_drawn(point)) continue;
        const std::string& label =
            figure.rows.empty() ? series.label : figure.rows.at(static_cast<std::size_t>(point.y));
        text +=
            csv::row({std::to_string(count), number(point.x), number(point.y), number(point.low),
                      number(point.high), number(point.x_low), number(point.x_high),
                      csv::text(on_one_line(panel.title)), csv::text(on_one_line(label))});
      }
    }
  }
  return text;
}

std::string script_of(const Figure& figure) {
  const Layout layout(figure);
  std::string text = fmt::format(R"(# In this folder, "gnuplot {0}.gp" draws {0}.pdf from {0}.csv.
# "gnuplot -e svg=1 {0}.gp" draws {0}.svg. Copy this file before you change it: the report rewrites it.
reset
set encoding utf8
if (exists('svg')) {{
  set terminal svg size {1:.0f},{2:.0f} font 'Helvetica,16' background '#ffffff' noenhanced linewidth 1.6
  set output '{0}.svg'
  set pointsize 0.72
  set key spacing 0.85  # This terminal's lines are taller than the PDF's.
  bold = 'Helvetica Bold,16'; small = 'Helvetica,14'
}} else {{
  set terminal pdfcairo size {3:.2f}in,{4:.2f}in font 'Helvetica,8' fontscale 0.75 noenhanced linewidth 1.3
  set output '{0}.pdf'
  set pointsize 0.38
  bold = 'Helvetica:Bold,8'; small = 'Helvetica,7'
}}
data = '{0}.csv'
set datafile separator ','
x_of(series) = column(1) == series ? column(2) : NaN
set border {5} back lw 0.6 lc '#333333'
set tics nomirror out scale 0.4 tc '#000000'
set xtics offset 0,0.45
set ytics offset 0.6,0
set grid back lt 1 lw 0.5 lc '#e8e8e8'
set errorbars 0
set style fill transparent solid 0.17 noborder
set multiplot
)",
                                 figure.name, layout.width * pixels, layout.height * pixels,
                                 layout.width, layout.height, figure.rows.empty() ? 3 : 1);
  std::size_t count = 0;
  for (std::size_t index = 0; index < figure.panels.size(); ++index) {
    std::vector<std::string> behind;
    std::vector<std::string> plots;
    std::map<std::pair<std::string, Style>, std::size_t> variants;
    for (const Series& series : figure.panels[index].series) {
      ++count;
      if (has(series, &Point::x))
        add_plots(series, count, variants[{series.colour, series.style}]++, behind, plots);
    }
    behind.insert(behind.end(), plots.begin(), plots.end());
    if (behind.empty()) behind.emplace_back("NaN notitle");
    text +=
        fmt::format("{}plot {}\n", frame_of(figure, layout, index), fmt::join(behind, ", \\\n  "));
  }
  return text + "\nunset multiplot\nunset output\n";
}

}  // namespace tauloop::report
