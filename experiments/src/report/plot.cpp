#include "report/plot.hpp"

#include "report/markup.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

namespace tauloop::report {
namespace {

/// Okabe and Ito's colours, which the colour-blind can tell apart; markers differ too.
constexpr std::array<const char*, max_series> colours{"0072B2", "E69F00", "009E73", "CC79A7",
                                                      "56B4E9", "D55E00", "999999"};
constexpr std::array<int, max_series> markers{7, 5, 9, 13, 11, 15, 2};

class Script {
 public:
  explicit Script(const Figure& figure)
      : wide_(figure.columns == 1),
        columns_(std::min(figure.columns, figure.panels.size())),
        rows_((figure.panels.size() + columns_ - 1) / columns_) {
    for (const Panel& panel : figure.panels)
      lines_below_ =
          std::max(lines_below_, wide_ ? panel.note.size() : (panel.series.size() + 1) / 2);
    text_ = fmt::format(
        "set terminal svg size {},{} font 'Helvetica,13' background '#ffffff' noenhanced\n"
        "set border 3 lc '#555555'\nset tics nomirror out scale 0.6\nset xtics offset 0,0.4\nset "
        "grid lc '#dddddd' dt 1\nset style "
        "fill transparent solid 0.16 noborder\n"
        "set bmargin {}\nset multiplot layout {},{}\n",
        wide_ ? 1100 : 550 * columns_, panel_height() * static_cast<double>(rows_),
        4 + lines_below_, rows_, columns_);
    for (std::size_t number = 0; number < figure.panels.size(); ++number)
      add(figure.panels[number], number);
    text_ += "unset multiplot\n";
  }

  const std::string& text() const { return text_; }

  std::string restore_labels(std::string_view svg) const {
    std::string restored;
    for (std::size_t at = 0; (at = svg.find("QQ")) != svg.npos;) {
      restored += svg.substr(0, at);
      restored += escape_markup(labels_.at(std::stoul(std::string(svg.substr(at + 2, 8)))));
      svg.remove_prefix(svg.find('<', at));
    }
    return restored += svg;
  }

 private:
  /// A placeholder about as wide as the text.
  std::string label(const std::string& text, std::size_t longest = 64) {
    labels_.push_back(shortened(text, longest));
    return fmt::format("'{:x<{}}'", fmt::format("QQ{}", labels_.size() - 1),
                       std::min(text.size(), longest));
  }

  static constexpr double line_height = 19.5;

  double panel_height() const {
    return (wide_ ? 280 : 380) + line_height * static_cast<double>(lines_below_);
  }

  /// The legend goes below the axes, or beside the title where a note takes that place.
  std::string legend(std::size_t number) const {
    if (wide_) return "graph 1, graph 1 bottom right horizontal";
    const std::size_t rows_below = rows_ - 1 - number / columns_;
    const double height = static_cast<double>(rows_below) +
                          (line_height * static_cast<double>(lines_below_) + 12) / panel_height();
    return fmt::format(
        "screen {}, screen {} top left vertical maxrows {} width 0",
        (static_cast<double>(number % columns_) + 0.08) / static_cast<double>(columns_),
        height / static_cast<double>(rows_), lines_below_);
  }

  void add(const Panel& panel, std::size_t place) {
    text_ += fmt::format(
        "set title {} font ',15'\nset xlabel {} offset 0,0.9\nset ylabel {}\n{}set logscale "
        "x\nunset label\nset "
        "autoscale\n",
        label(panel.title), label(panel.x_label), label(panel.y_label), panel.log_x ? "" : "un");
    text_ += panel.y_range
                 ? fmt::format("set yrange [{}:{}]\n", panel.y_range->first, panel.y_range->second)
                 : "set yrange [*<0:1<*]\n";
    text_ += panel.perplexity_axis
                 ? "set link y2\nset y2label 'perplexity'\nset y2tics ()\n"
                   "do for [bits = 0:30:2] { set y2tics add (sprintf('%d', 2**bits) bits) }\n"
                 : "";
    text_ += fmt::format("set key at {} Left reverse samplen 1.5\n", legend(place));
    for (std::size_t line = 0; line < panel.note.size(); ++line) {
      text_ += fmt::format("set label {} at graph 0,0 offset 0,{} font ',12' tc '#444444'\n",
                           label(panel.note[line], 170), -3.6 - 0.9 * static_cast<double>(line));
    }
    std::vector<std::string> plots;
    std::size_t coloured = 0;
    for (const Series& series : panel.series) {
      const std::size_t number = series.reference ? 0 : coloured++ % max_series;
      add(series, series.reference ? "000000" : colours[number],
          series.reference ? 3 : markers[number], plots);
    }
    text_ += fmt::format("plot {}\n", plots.empty() ? "[0:1] NaN notitle"
                                                    : fmt::format("{}", fmt::join(plots, ", ")));
  }

  void add(const Series& series, const char* colour, int marker, std::vector<std::string>& plots) {
    std::string data;
    bool band = false;
    for (const Point& point : series.points) {
      if (!std::isfinite(point.x + point.y)) continue;
      const bool spread = std::isfinite(point.low + point.high);
      band = band || spread;
      data += fmt::format("{:.6g} {:.6g} {:.6g} {:.6g}\n", point.x, point.y,
                          spread ? point.low : point.y, spread ? point.high : point.y);
    }
    if (data.empty()) return;
    const std::string block = fmt::format("$data{}", ++blocks_);
    text_ += fmt::format("{} << END\n{}END\n", block, data);
    const std::array styles{
        fmt::format("lines lw 2 lc '#{}'", colour), fmt::format("lines lw 0.8 lc '#{}'", colour),
        fmt::format("lines lw 1.6 dt 2 lc '#{}'", colour),
        fmt::format("points pt {} ps {} lc '#{}{}'", marker, series.reference ? 1 : 0.5,
                    series.reference ? "00" : "50", colour),
        fmt::format("linespoints lw 2 pt {} ps 0.7 lc '#{}'", marker, colour)};
    if (band) {
      plots.push_back(fmt::format(
          "{} using {} lc '#{}' notitle", block,
          series.points.size() > 1 ? "1:3:4 with filledcurves" : "1:2:3:4 with yerrorbars pt 0",
          colour));
    }
    plots.push_back(fmt::format(
        "{} using 1:2 with {} {}", block, styles.at(static_cast<std::size_t>(series.style)),
        series.label.empty() ? "notitle" : "title " + label(series.label, 34)));
  }

  bool wide_;
  std::size_t columns_;
  std::size_t rows_;
  std::size_t lines_below_ = 1;
  std::string text_;
  std::vector<std::string> labels_;
  std::size_t blocks_ = 0;
};

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

std::string contents(const File& file) {
  std::string text(static_cast<std::size_t>(lseek(fileno(file.get()), 0, SEEK_END)), ' ');
  std::rewind(file.get());
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  return text;
}

std::string run_gnuplot(const std::string& script) {
  const std::array<File, 3> streams{File(std::tmpfile()), File(std::tmpfile()),
                                    File(std::tmpfile())};
  if (!(streams[0] && streams[1] && streams[2]) ||
      std::fputs(script.c_str(), streams[0].get()) < 0 ||
      std::fseek(streams[0].get(), 0, SEEK_SET) != 0) {
    throw Error("cannot write a temporary file for gnuplot");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (std::size_t i = 0; i < streams.size(); ++i)
    posix_spawn_file_actions_adddup2(&actions, fileno(streams[i].get()), static_cast<int>(i));
  std::string program = "gnuplot";
  std::string flag = "--default-settings";
  const std::array<char*, 3> arguments{program.data(), flag.data(), nullptr};
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure == ENOENT) throw Error("gnuplot is not installed (on Debian, it is gnuplot-nox)");
  int status = 0;
  if (failure != 0 || waitpid(child, &status, 0) < 0 || status != 0)
    throw Error("gnuplot failed: " + contents(streams[2]));
  // gnuplot does not notice when its own writes fail.
  std::string svg = contents(streams[1]);
  if (svg.find("</svg>") == svg.npos)
    throw Error("gnuplot's output is cut short; is the disk full?");
  return svg;
}

}  // namespace

std::string draw(const Figure& figure) {
  const Script script(figure);
  return script.restore_labels(run_gnuplot(script.text()));
}

}  // namespace tauloop::report
