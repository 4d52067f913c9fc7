// Figures against the position in the text.

#include "report/figures/figures.hpp"

#include <fmt/format.h>

namespace tauloop::report {
namespace {

using Style = Series::Style;

/// More lines of one colour cannot be told apart by their dashes.
constexpr std::size_t most_settings_of_a_sampler = 4;

Series curve_of(const Results& results, const Arm& arm, std::size_t first) {
  Series series = series_for(results, arm, arm.name, Style::line);
  for (const auto& [tokens, bits] : arm.curve) {
    // Once most runs have ended, the mean would be that of a few odd ones.
    if (tokens >= first && 2 * bits.runs >= arm.runs.size())
      series.points.push_back(point_at(static_cast<double>(tokens), bits));
  }
  return series;
}

Series along(Series series, std::span<const double> values) {
  for (std::size_t i = 0; i < values.size(); i += 1 + values.size() / 1000)
    series.points.push_back({static_cast<double>(i + 1), values[i]});
  return series;
}

std::vector<std::string> opening_lines(std::string text) {
  constexpr std::size_t width = 60;
  std::ranges::replace(text, '\n', ' ');
  std::vector<std::string> lines;
  while (lines.size() < 3) {
    text.erase(0, text.find_first_not_of(' '));
    std::size_t end = text.size() <= width ? text.size() : text.rfind(' ', width);
    if (end == text.npos) {
      end = width;
      while ((text[end] & 0xC0) == 0x80) --end;  // Back to the start of a character.
    }
    lines.push_back(text.substr(0, end));
    text.erase(0, end);
  }
  if (!text.empty()) lines.back() += " …";
  return lines;
}

}  // namespace

Figure length_figure(const Results& results) {
  int longest = 0;
  for (const Arm& arm : results.arms) longest = std::max(longest, arm.tokens);
  const Arms all =
      results.arms_where([&](const Arm& arm) { return arm.tokens == longest && !arm.human(); });
  Arms arms;
  for (const auto& [name, settings] :
       grouped(all, [](const Arm& arm) { return fmt::format("{} {}", arm.model, arm.sampler); }))
    std::ranges::copy(evenly_chosen(settings, most_settings_of_a_sampler),
                      std::back_inserter(arms));
  const bool can_end = results.can_end_early;
  Figure figure{
      "length", "Cross-entropy against length",
      fmt::format(
          "The mean cross-entropy of the first n tokens, over runs of {}{} tokens, with {}. It "
          "falls as "
          "texts become repetitive, and rises as they become noise.{}{}",
          can_end ? "up to " : "", longest, intervals_in_words(arms),
          can_end ? " A curve is over the runs that are still going, and ends when half have ended."
                  : "",
          arms.size() < all.size()
              ? fmt::format(" {} of the {} settings are shown, spread over each sweep.",
                            arms.size(), all.size())
              : "")};
  const bool one_model =
      std::ranges::all_of(arms, [&](const Arm* arm) { return arm->model == arms[0]->model; });
  const auto title_of = [&](const Arm& arm) {
    const auto of_its_model =
        static_cast<std::size_t>(std::ranges::count(arms, arm.model, &Arm::model));
    std::string title = arm.group;
    if (title.empty() && of_its_model <= max_series) title = "Samplers";
    if (title.empty()) title = arm.swept.empty() ? "Samplers without a sweep" : arm.sampler;
    return one_model ? title : fmt::format("{}, {}", title, results.short_model_of(arm));
  };
  // In long texts, the mean of the first few tokens is only noise that would stretch the axis.
  const bool long_texts = std::ranges::all_of(
      arms, [](const Arm* arm) { return arm->mean_of(column::tokens).mean >= 100; });
  const std::size_t first = long_texts ? 20 : 1;
  for (const auto& [title, group] : grouped(arms, title_of)) {
    Panel panel{title, {"tokens"}, {cross_entropy_axis}};
    for (const Arm* arm : group) panel.series.push_back(curve_of(results, *arm, first));
    for (const Arm& human : results.arms) {
      if (!human.human() || human.tokens != longest || human.model != group[0]->model) continue;
      // It may be of other prompts than the samplers', so it is only a guide, and has no band.
      Series& series = panel.series.emplace_back(curve_of(results, human, first));
      series.style = Style::dashed_line;
      for (Point& point : series.points) point.low = point.high = NAN;
    }
    add_panels(figure, panel);
  }
  return figure;
}

Figure surprise_figure(const Results& results) {
  constexpr std::size_t most = 6;
  Arms arms = results.arms_where([](const Arm& arm) { return arm.showcase; });
  const bool chosen = !arms.empty();
  if (!chosen) {
    for (const auto& [name, settings] :
         grouped(results.arms_where([](const Arm& arm) { return !arm.human(); }), sampler_of))
      arms.push_back(settings[settings.size() / 2]);
  }
  const std::string which = chosen ? "showcased setting" : "sampler";
  Figure figure{"surprise", "Surprise, token by token",
                fmt::format("One run for {}, with the start of its text: that of median "
                            "cross-entropy{}. The thick line is the mean so far.",
                            arms.size() > most ? fmt::format("the first {} of the {} {}s", most,
                                                             arms.size(), which)
                                               : "each " + which,
                            chosen ? "" : ", from the middle of any sweep")};
  for (const Arm* arm : std::span(arms).first(std::min(arms.size(), most))) {
    std::vector<Run> runs = arm->runs;
    std::ranges::stable_sort(runs, {},
                             [](const Run& run) { return run.measures[column::cross_entropy]; });
    const study::StoredRun run = results.read(runs[(runs.size() - 1) / 2]);
    const std::vector<double> surprises = run.trace.column(&Step::surprise_bits);
    const std::string model =
        results.manifest.models.size() > 1 ? ", " + results.short_model_of(*arm) : "";
    figure.panels.push_back(
        {fmt::format("{}{}: {:.2f} bits", arm->name, model, mean(surprises)),
         {"token"},
         {"surprise (bits)"},
         {along(series_for(results, *arm, "", Style::thin_line), surprises),
          along(series_for(results, *arm, "", Style::line), running_mean(surprises))},
         opening_lines(run.text())});
  }
  return figure;
}

}  // namespace tauloop::report
