// The figures that answer a study: what became of the runs, and quality against variety.

#include "report/figures/figures.hpp"
#include "report/method.hpp"
#include "report/wording.hpp"

#include <fmt/core.h>

namespace tauloop::report {
namespace {

using Style = Series::Style;

/// A line for each sampler, through its settings in the order of x.
template <class PointOf>
void add_samplers(const Results& results, Arms arms, Panel& panel, const PointOf& point_of) {
  std::ranges::sort(arms);  // Into the study's order.
  for (const auto& [sampler, settings] : grouped(arms, sampler_of)) {
    Series series = series_for(results, *settings[0], sampler,
                               settings.size() > 1 ? Style::joined_dots : Style::dots);
    for (const Arm* arm : settings) series.points.push_back(point_of(*arm));
    std::ranges::stable_sort(series.points, {}, &Point::x);
    panel.series.push_back(std::move(series));
  }
}

Point point_of(const Estimate& x, const Estimate& y, double scale = 1) {
  Point point = point_at(x.mean, y, scale);
  point.x_low = x.low;
  point.x_high = x.high;
  return point;
}

/// Those of the arms that have a value of the metric.
Arms having(Arms arms, const char* metric) {
  std::erase_if(arms, [&](const Arm* arm) { return arm->mean_of(metric).runs == 0; });
  return arms;
}

std::string judge_of(const Arm& arm) { return arm.judge; }

std::string short_name(const std::string& judge) {
  return std::filesystem::path(judge.substr(0, judge.find(" ("))).filename().string();
}

}  // namespace

std::string name_of_outcomes(std::size_t group) {
  return group == 0 ? "outcomes" : fmt::format("outcomes-{}", group + 1);
}

Figure outcomes_figure(const Results& results, const Analysis& analysis, std::size_t number) {
  constexpr std::size_t most_rows = 48;  // What fits on a page.
  Figure figure{name_of_outcomes(number), "What became of the runs", ""};
  if (number >= analysis.groups.size()) return figure;
  const Group& group = analysis.groups[number];
  const Arms all = group.rows();
  const Arms rows = evenly_chosen(all, most_rows);
  figure.caption = fmt::format(
      "The share of runs with each outcome: {}. {}{}", group.title,
      intervals_of(group, outcomes_for(results, group.ranked)),
      rows.size() < all.size()
          ? fmt::format(" These are {} of the {} rows, evenly spaced through the ranking.",
                        rows.size(), all.size())
          : "");
  for (const Arm* arm : rows) figure.rows.push_back(arm->name);
  for (const MetricFormat& outcome : outcomes_for(results, group.ranked)) {
    Panel& panel =
        figure.panels.emplace_back(Panel{outcome.title, {"% of runs", {{0, 100}}}, {""}});
    for (const auto& [sampler, arms] : grouped(rows, sampler_of)) {
      Series& series = panel.series.emplace_back(series_for(results, *arms[0], "", Style::dots));
      for (const Arm* arm : arms) {
        const Estimate& share = arm->means[outcome.metric];
        const auto row = static_cast<double>(std::ranges::find(rows, arm) - rows.begin());
        series.points.push_back(
            {100 * share.mean, row, NAN, NAN, 100 * share.low, 100 * share.high});
      }
    }
  }
  return figure;
}

Figure frontier_figure(const Results& results, const Analysis& analysis) {
  const Axis variety{"variety: entropy of the draw (bits a token)"};
  Figure figure{"frontier", "Quality against variety", ""};
  Arms drawn;
  std::size_t left_out = 0;
  for (const Group& group : analysis.groups) {
    Arms arms = group.ranked;
    const std::size_t lacking = std::erase_if(
        arms, [](const Arm* arm) { return arm->mean_of(column::entropy).runs < arm->runs.size(); });
    if (arms.size() < 2 ||
        !(any_has(arms, column::correct) || any_has(arms, column::judge_cross_entropy)))
      continue;
    left_out += lacking;
    drawn.insert(drawn.end(), arms.begin(), arms.end());
    const auto add = [&](const Arms& among, const std::string& title, Axis y, const char* metric,
                         double scale) {
      Panel panel{analysis.groups.size() > 1 ? group.title : title, variety, std::move(y)};
      add_samplers(results, among, panel, [&](const Arm& arm) {
        return point_of(arm.mean_of(column::entropy), arm.mean_of(metric), scale);
      });
      add_panels(figure, panel);
    };
    add(having(arms, column::correct), "Accuracy", {"correct (% of runs)"}, column::correct, 100);
    for (const auto& [judge, judged] : grouped(having(arms, column::judge_cross_entropy), judge_of))
      add(judged, "Judged by " + short_name(judge), {"judge's cross-entropy (bits a token)"},
          column::judge_cross_entropy, 1);
  }
  Words better;
  if (any_has(drawn, column::correct)) better.emplace_back("more often correct");
  if (any_has(drawn, column::judge_cross_entropy))
    better.emplace_back("less surprising to the judge");
  figure.caption = fmt::format(
      "A point is a sampler setting, with {}. Any sampler can trade variety for quality, so "
      "compare them at equal "
      "variety: the better one is {}.{}{}",
      intervals_in_words(drawn), listed(better),
      left_out > 0
          ? fmt::format(" Settings whose traces do not all record entropy are left out: {}.",
                        left_out)
          : "",
      figure.caption);
  return figure;
}

Figure judge_figure(const Results& results, const Analysis& analysis) {
  Figure figure{"judge", "Under the judge", ""};
  Arms drawn;
  for (const Group& group : analysis.groups) {
    for (const auto& [judge, arms] :
         grouped(having(group.rows(), column::judge_cross_entropy), judge_of)) {
      Panel panel{analysis.groups.size() > 1 ? group.title : "Judged by " + short_name(judge),
                  {cross_entropy_axis},
                  {"judge's excess (bits a token)"}};
      add_samplers(results, arms, panel, [](const Arm& arm) {
        std::vector<Observation> excess;
        for (const Run& run : arm.runs)
          excess.push_back(run.observed(run.measures[column::judge_cross_entropy] -
                                        run.measures[column::cross_entropy]));
        return point_of(arm.mean_of(column::cross_entropy), estimate(excess));
      });
      add_panels(figure, panel);
      drawn.insert(drawn.end(), arms.begin(), arms.end());
    }
  }
  figure.caption = fmt::format(
      "How much more surprised the judge is by a text than the model that wrote it; lower is "
      "better. A point is a sampler setting, with {}.{}",
      intervals_in_words(drawn), figure.caption);
  return figure;
}

}  // namespace tauloop::report
