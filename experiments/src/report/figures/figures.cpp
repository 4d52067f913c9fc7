#include "report/figures/figures.hpp"

#include <span>

namespace tauloop::report {

Series series_for(const Results& results, const Arm& arm, std::string label, Series::Style style) {
  return {std::move(label), style, results.colour_of(arm), results.number_of(arm), {}, arm.human()};
}

void add_panels(Figure& figure, const Panel& panel) {
  constexpr std::size_t most_panels = 12;
  std::vector<Series> coloured;
  std::vector<Series> references;
  for (const Series& series : panel.series)
    (series.reference ? references : coloured).push_back(series);
  for (std::size_t first = 0; first < coloured.size(); first += max_series) {
    if (figure.panels.size() == most_panels) {
      const std::string note = " There are more samplers than fit here; summary.csv has them all.";
      if (figure.caption.find(note) == std::string::npos) figure.caption += note;
      return;
    }
    std::vector<Series>& series = figure.panels.emplace_back(panel).series;
    const std::span<const Series> part =
        std::span(coloured).subspan(first, std::min(max_series, coloured.size() - first));
    series.assign(part.begin(), part.end());
    series.insert(series.end(), references.begin(), references.end());
  }
}

std::string intervals_in_words(const Arms& arms) {
  const auto general = std::ranges::count_if(arms, [](const Arm* arm) {
    return arm->mean_of(column::tokens).prompts >= fewest_prompts_to_generalise;
  });
  if (general == std::ssize(arms)) return "95% intervals over the prompts";
  if (general == 0) return "95% intervals over the seeds, conditional on the prompts";
  return "95% intervals over the prompts or, for a setting with only one or two, over its seeds";
}

}  // namespace tauloop::report
