// Figures against a swept key.

#include "report/figures/figures.hpp"

#include <tauloop/experiments/text_statistics.hpp>
#include <tauloop/internal/settings.hpp>

#include <fmt/format.h>

#include <set>

namespace tauloop::report {
namespace {

using Style = Series::Style;

/// The Mirostat paper's exponent for English.
constexpr double zipf_exponent = 1.1;

/// The value of the first swept key; NaN if there is none, or it is not a number.
double first_setting(const Arm& arm) {
  return arm.swept.empty() ? NAN
                           : internal::parse_number<double>(arm.swept[0].second).value_or(NAN);
}

bool sweeps_first(const Arm& arm, std::string_view key) {
  return !arm.swept.empty() && arm.swept[0].first == key;
}

/// What tells apart the lines of a sampler whose first swept key is on the x axis.
std::string line_name(const Results& results, const Arm& arm, bool several_models) {
  std::vector<std::string> parts{arm.sampler};
  if (several_models) parts.push_back(results.short_model_of(arm));
  for (const auto& [key, value] : std::span(arm.swept).subspan(1)) {
    const bool matched = arm.matched_cross_entropy && key == arm.swept.back().first;
    parts.push_back(matched ? fmt::format("aimed at {} bits", *arm.matched_cross_entropy)
                            : fmt::format("{} {}", key, value));
  }
  if (arm.tokens != results.manifest.tokens) parts.push_back(fmt::format("{} tokens", arm.tokens));
  return fmt::format("{}", fmt::join(parts, ", "));
}

Panel sweep_panel(const Results& results, std::string title, const Arms& arms, const char* metric,
                  Axis y, double scale = 1) {
  const std::string& key = arms[0]->swept[0].first;
  Panel panel{std::move(title),
              {key == "controller.tau" ? "tau (bits)" : key, {}, key == "top_k"},
              std::move(y)};
  const bool several_models =
      std::ranges::any_of(arms, [&](const Arm* arm) { return arm->model != arms[0]->model; });
  for (const auto& [name, line] :
       grouped(arms, [&](const Arm& arm) { return line_name(results, arm, several_models); })) {
    Series& series =
        panel.series.emplace_back(series_for(results, *line[0], name, Style::marked_line));
    for (const Arm* arm : line) {
      const bool off = key == "top_k" && first_setting(*arm) < 1;
      series.points.push_back(
          point_at(off ? results.manifest.models[arm->model].vocab_size : first_setting(*arm),
                   arm->mean_of(metric), scale));
    }
    std::ranges::stable_sort(series.points, {}, &Point::x);
  }
  return panel;
}

/// What theory expects of a panel's key, over the range that was swept.
void add_expectation(Panel& panel, const std::string& key, int vocab_size) {
  if (key != "top_k" && key != "top_p" && key != "controller.tau") return;
  double low = INFINITY;
  double high = -INFINITY;
  for (const Series& series : panel.series) {
    low = std::min(low, series.points.front().x);
    high = std::max(high, series.points.back().x);
  }
  Series ideal{.label = key == "controller.tau" ? "the target"
                                                : fmt::format("ideal Zipf, s = {}", zipf_exponent),
               .style = Style::dashed_line,
               .colour = "777777",
               .reference = true};
  for (int i = 0; i <= 40; ++i) {
    Point point{panel.x.logarithmic ? std::round(low * std::pow(high / low, i / 40.0))
                                    : std::lerp(low, high, i / 40.0),
                0};
    point.y = point.x;
    if (key == "top_k") point.y = zipf_top_k_cross_entropy(point.x, zipf_exponent, vocab_size);
    if (key == "top_p") point.y = zipf_top_p_cross_entropy(point.x, zipf_exponent, vocab_size);
    ideal.points.push_back(point);
  }
  panel.series.push_back(std::move(ideal));
}

}  // namespace

Figure settings_figure(const Results& results) {
  const Arms swept = results.arms_where([&](const Arm& arm) {
    return arm.tokens == results.manifest.tokens && !std::isnan(first_setting(arm)) &&
           !sweeps_first(arm, "temperature");
  });
  Figure figure{
      "settings", "Cross-entropy against each sampler's setting",
      fmt::format(
          "Means over runs of {}{} tokens, with {}. A sampler's first swept key is on the x axis.",
          results.can_end_early ? "up to " : "", results.manifest.tokens,
          intervals_in_words(swept))};
  // Samplers that sweep one and the same key share a panel, or one a model if they are too many.
  std::map<std::string, std::set<std::pair<std::string, std::size_t>>> lines;
  for (const Arm* arm : swept) {
    if (arm->swept.size() == 1) lines[arm->swept[0].first].emplace(arm->sampler, arm->model);
  }
  const auto title_of = [&](const Arm& arm) {
    const std::string& key = arm.swept[0].first;
    const std::string name = key == "controller.tau" ? "tau" : key;
    if (arm.swept.size() > 1) return fmt::format("{}, against {}", arm.sampler, name);
    return "Against " + name +
           (lines[key].size() > max_series ? ", " + results.short_model_of(arm) : "");
  };
  for (const auto& [title, arms] : grouped(swept, title_of)) {
    if (arms.size() < 2) continue;
    Panel panel = sweep_panel(results, title, arms, column::cross_entropy, {cross_entropy_axis});
    add_expectation(panel, arms[0]->swept[0].first,
                    results.manifest.models[arms[0]->model].vocab_size);
    add_panels(figure, panel);
  }
  return figure;
}

Figure temperature_figure(const Results& results) {
  const Arms arms = results.arms_where([](const Arm& arm) {
    return sweeps_first(arm, "temperature") && !std::isnan(first_setting(arm));
  });
  Figure figure{"temperature", "As the temperature rises",
                fmt::format("Means over the runs, with {}.", intervals_in_words(arms))};
  if (arms.size() < 2) return figure;
  if (any_has(arms, column::correct)) {
    add_panels(figure, sweep_panel(results, "Accuracy", arms, column::correct,
                                   {"correct (% of runs)", {{0, 100}}}, 100));
  }
  add_panels(figure, sweep_panel(results, "Cross-entropy", arms, column::cross_entropy,
                                 {cross_entropy_axis}));
  // Repetition grows with length, so it says little of runs that end where they will.
  if (!results.can_end_early) {
    add_panels(figure, sweep_panel(results, "Repetition", arms, column::repetition_1,
                                   {"repeated tokens (%)"}));
  }
  return figure;
}

}  // namespace tauloop::report
