#include "report/figures/figures.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/format.h>

#include <array>
#include <map>

namespace tauloop::report {
namespace {

using Style = Series::Style;

const Axis repeated_tokens{"repeated tokens (%)", {{0, 100}}};

/// Repetition grows with length, so only runs that reached their limit are alike.
std::vector<Observation> of_full_length(const Arm& arm, const char* metric) {
  std::vector<Observation> runs;
  for (const Run& run : arm.runs) {
    if (run.measures[column::tokens] == arm.tokens)
      runs.push_back(run.observed(run.measures[metric]));
  }
  return runs;
}

/// A point for each run.
std::vector<Point> points_of(const Arms& arms, const char* metric) {
  std::vector<Point> points;
  for (const Arm* arm : arms) {
    const std::vector<Observation> x = of_full_length(*arm, column::cross_entropy);
    const std::vector<Observation> y = of_full_length(*arm, metric);
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (!std::isnan(y[i].value)) points.push_back({x[i].value, y[i].value});
    }
  }
  return points;
}

/// A point for each setting. Colours belong to samplers, so these series differ in their markers.
Series means_of(std::string label, const Arms& arms, const char* metric, std::size_t number) {
  constexpr std::array<const char*, 4> greys{"222222", "A8A8A8", "5E5E5E", "858585"};
  Series series{std::move(label), Style::dots, greys[number % greys.size()], number};
  for (const Arm* arm : evenly_chosen(arms, 200))
    series.points.push_back({estimate(of_full_length(*arm, column::cross_entropy)).mean,
                             estimate(of_full_length(*arm, metric)).mean});
  return series;
}

template <class Name>
void add_panel_by(Figure& figure, std::string title, const Arms& arms, Name name_of) {
  Panel panel{std::move(title), {cross_entropy_axis}, repeated_tokens};
  for (const auto& [name, group] : grouped(arms, name_of))
    panel.series.push_back(means_of(name, group, column::repetition_1, panel.series.size()));
  if (panel.series.size() > 1) add_panels(figure, panel);
}

void add_fit(Panel& panel, const Arms& arms, std::string& caption) {
  std::vector<double> x;
  std::vector<double> y;
  for (const Point& point : points_of(arms, column::repetition_1)) {
    x.push_back(point.x);
    y.push_back(point.y);
  }
  const Line line = fit_line(x, y);
  if (x.size() < 3 || std::isnan(line.correlation)) return;
  const auto [low, high] = std::ranges::minmax(x);
  panel.series.push_back(
      {"fitted line",
       Style::dashed_line,
       "777777",
       0,
       {{low, line.intercept + line.slope * low}, {high, line.intercept + line.slope * high}},
       true});
  const auto rounded = [](double value, double unit) {
    return std::round(value / unit) * unit + 0.0;  // Adding 0 turns -0 into 0.
  };
  caption += fmt::format(
      " The line is fitted to the first panel's {} generated runs: repeated tokens (%) = {:.1f} {} "
      "{:.1f} × cross-entropy (r = {:.2f}).",
      x.size(), rounded(line.intercept, 0.1), line.slope < 0 ? '-' : '+', std::abs(line.slope),
      rounded(line.correlation, 0.01));
}

/// Marks the cross-entropy above which, in every quarter of a bit, under 3% of 6-grams repeat.
void add_knee(Panel& panel, const Arms& arms, std::string& caption) {
  std::map<double, std::vector<double>> bins;
  for (const Point& point : points_of(arms, column::repetition_6))
    bins[std::floor(point.x * 4) / 4].push_back(point.y);
  const auto last_high = std::ranges::find_if(
      bins.rbegin(), bins.rend(), [](const auto& bin) { return mean(bin.second) >= 3; });
  if (last_high == bins.rend() || last_high == bins.rbegin()) return;
  const double knee = last_high->first + 0.25;
  panel.series.push_back({fmt::format("{} bits", knee),
                          Style::dashed_line,
                          "777777",
                          0,
                          {{knee, 0}, {knee, 100}},
                          true});
  caption += fmt::format(" From {} bits up, under 3% of their 6-grams repeat on average.", knee);
}

Panel by_sampler(const Results& results, const Arms& arms) {
  constexpr std::size_t most_points = 400;  // Keeps the page small.
  Panel panel{
      "By sampler, on " + results.short_model_of(*arms[0]), {cross_entropy_axis}, repeated_tokens};
  for (const auto& [sampler, settings] : grouped(arms, sampler_of)) {
    panel.series.emplace_back(series_for(results, *settings[0], sampler, Style::scatter)).points =
        evenly_chosen(points_of(settings, column::repetition_1), most_points);
  }
  return panel;
}

}  // namespace

Figure repetition_figure(const Results& results) {
  const int tokens = results.manifest.tokens;
  Figure figure{
      "repetition", "Repetition against cross-entropy",
      fmt::format(
          "Repetition grows with length, so only runs of exactly {} tokens are here. By sampler, a "
          "point is a run (up to 400 of each); in the other panels it is a setting's mean.",
          tokens)};
  const auto is_usual = [&](const Arm& arm) {
    return arm.tokens == tokens && !of_full_length(arm, column::tokens).empty();
  };
  const Arms usual =
      results.arms_where([&](const Arm& arm) { return is_usual(arm) && !arm.human(); });
  std::size_t runs = 0;
  for (const Arm& arm : results.arms)
    runs += arm.tokens == tokens && !arm.human() ? arm.runs.size() : 0;
  // If most runs end by themselves, those that reach the limit are the odd ones.
  if (usual.empty() || 2 * points_of(usual, column::tokens).size() < runs) return figure;
  const auto among_usual = [&](auto wanted) {
    Arms arms = usual;
    std::erase_if(arms, [&](const Arm* arm) { return !wanted(*arm); });
    return arms;
  };
  const std::size_t model = usual[0]->model;
  const auto sweeps_temperature = [](const Arm& arm) {
    return std::ranges::count(arm.swept, "temperature", &Setting::first) > 0;
  };

  // Where there are many samplers, sweeps at one temperature cover the range, and the rest would
  // only crowd it.
  Arms methods = among_usual([&](const Arm& arm) {
    return arm.model == model && !sweeps_temperature(arm) && !arm.swept.empty();
  });
  if (grouped(usual, sampler_of).size() <= max_series || methods.empty())
    methods = among_usual([&](const Arm& arm) { return arm.model == model; });
  Arms with_human = methods;
  std::ranges::copy(results.arms_where([&](const Arm& arm) {
    return is_usual(arm) && arm.human() && arm.model == model;
  }),
                    std::back_inserter(with_human));
  Panel first = by_sampler(results, with_human);
  add_fit(first, methods, figure.caption);
  add_panels(figure, first);

  Panel by_n{"The same, by n-gram",
             {cross_entropy_axis},
             {"repeated n-grams (%)", {{0, 100}}},
             {means_of("n = 1", methods, column::repetition_1, 0),
              means_of("n = 2", methods, column::repetition_2, 1),
              means_of("n = 4", methods, column::repetition_4, 2),
              means_of("n = 6", methods, column::repetition_6, 3)}};
  add_knee(by_n, methods, figure.caption);
  add_panels(figure, by_n);

  add_panel_by(figure, "By temperature", among_usual([&](const Arm& arm) {
                 return arm.model == model && sweeps_temperature(arm) &&
                        arm.swept[0].first != "temperature";
               }),
               [](const Arm& arm) { return fmt::format("T = {}", arm.temperature); });
  std::map<std::string, std::set<std::size_t>> models;
  for (const Arm* arm : usual) models[arm->sampler].insert(arm->model);
  add_panel_by(figure, "By model",
               among_usual([&](const Arm& arm) { return models[arm.sampler].size() > 1; }),
               [&](const Arm& arm) { return results.short_model_of(arm); });
  return figure;
}

}  // namespace tauloop::report
