#include "report/tables.hpp"

#include "report/findings.hpp"
#include "report/method.hpp"
#include "report/wording.hpp"

#include <fmt/core.h>

namespace tauloop::report {
namespace {

using Row = std::vector<Cell>;

Cell name_cell(const Results& results, const Arm& arm, std::string remark) {
  return {.text = arm.name,
          .strong = !arm.match_problem.empty(),
          .colour = results.colour_of(arm),
          .remark = std::move(remark)};
}

Cell count_cell(std::size_t count) {
  return {.text = std::to_string(count), .value = static_cast<double>(count)};
}

void add_headings(Table& table, const std::vector<MetricFormat>& columns) {
  for (const MetricFormat& each : columns) table.headings.push_back(each.heading());
}

void add_means(Row& row, const Arm& arm, const std::vector<MetricFormat>& columns) {
  for (const MetricFormat& each : columns) {
    const Estimate& mean = arm.means[each.metric];
    row.push_back({.text = each.number(mean.mean),
                   .interval = each.interval(mean),
                   .value = mean.mean,
                   .bar = each.is_share ? mean.mean : NAN});
  }
}

void add_differences(Row& row, const std::vector<Difference>& differences,
                     const std::vector<MetricFormat>& columns) {
  for (const MetricFormat& each : columns) {
    const Difference& difference = differences[each.metric];
    row.push_back({.text = each.number(difference.mean, true),
                   .interval = each.interval(difference),
                   .p_value = p_in_words(difference.adjusted_p),
                   .strong = difference.is_clear(),
                   .value = difference.mean});
  }
}

Table ranking_of(const Results& results, const Group& group) {
  std::vector<MetricFormat> columns = outcomes_for(results, group.ranked);
  columns.push_back(format_of(column::cross_entropy));
  const std::string too_short = short_runs_of(group);
  Table table{
      group.title,
      fmt::format("Sampler settings, ranked by {}. {}{}",
                  group.by_accuracy ? "accuracy"
                                    : "the share of runs that are not bored, confused or looping",
                  intervals_of(group, columns), too_short.empty() ? "" : " " + too_short),
      {"Rank", "Sampler", "Runs"},
      2};
  add_headings(table, columns);
  for (const Arm* arm : group.rows()) {
    Row row{arm->human() ? Cell{} : count_cell(group.ranks[table.rows.size()]),
            name_cell(results, *arm, arm->settings), count_cell(arm->runs.size())};
    add_means(row, *arm, columns);
    table.rows.push_back(std::move(row));
  }
  return table;
}

/// In the study's order, where a sweep reads as one.
Arms unranked(const Group& group) {
  Arms arms = group.rows();
  std::ranges::sort(arms);
  return arms;
}

Table measures_of(const Results& results, const Group& group) {
  const std::vector<MetricFormat> columns = formats_for(
      results, group.ranked,
      {column::tokens, column::cross_entropy, column::entropy, column::judge_cross_entropy,
       column::absolute_tau_miss, column::repetition_1, column::repetition_6, column::self_bleu,
       column::alarmed, column::repetition_after_alarm, column::discarded_tokens},
      true);
  Table table{group.title, "Means over the runs. " + intervals_of(group, columns), {"Sampler"}};
  add_headings(table, columns);
  for (const Arm* arm : unranked(group))
    add_means(table.rows.emplace_back(Row{name_cell(results, *arm, finding_for(*arm))}), *arm,
              columns);
  return table;
}

Table differences_of(const Results& results, const Analysis& analysis, const Group& group) {
  const std::vector<MetricFormat> columns =
      formats_for(results, group.ranked,
                  {column::correct, column::bored, column::confused, column::ended,
                   column::cross_entropy, column::judge_cross_entropy, column::repetition_6},
                  true);
  Table table{group.title,
              fmt::format("Each setting less its baseline; bold where p is under {}. {} {}",
                          significance, correction_of(analysis), intervals_of(group, columns)),
              {"Sampler", "Baseline"},
              2};
  add_headings(table, columns);
  const Arms arms = unranked(group);
  const auto is_a_baseline = [&](const Arm* arm) {
    return std::ranges::any_of(analysis.baselines,
                               [&](const auto& pair) { return pair.second == arm; });
  };
  const auto left_out = std::ranges::count_if(arms, [&](const Arm* arm) {
    return !analysis.baselines.contains(arm) && !is_a_baseline(arm);
  });
  if (left_out > 0)
    table.caption += fmt::format(
        " Settings with no baseline at their cross-entropy are left out: {}.", left_out);
  for (const Arm* arm : arms) {
    if (!analysis.baselines.contains(arm)) continue;
    const Arm* baseline = analysis.baselines.at(arm);
    add_differences(table.rows.emplace_back(Row{name_cell(results, *arm, ""), {baseline->name}}),
                    analysis.differences(arm, baseline), columns);
  }
  return table;
}

Table levels_of(const Results& results, const Analysis& analysis, const Group& group) {
  const std::vector<MetricFormat> columns = formats_at_levels(results, group.ranked);
  Table table{
      group.title,
      fmt::format(
          "At each target, the first row gives its means, and the other rows their differences "
          "from it, with a sign; bold where p is under {}. Cross-entropy is each row's own. {} {}",
          significance, correction_of(analysis), intervals_of(group, columns)),
      {"Target (bits)", "Sampler", format_of(column::cross_entropy).heading()},
      2};
  add_headings(table, columns);
  for (const Level& level : analysis.levels) {
    if (level.group != &group) continue;
    for (const Arm* arm : level.arms) {
      Row row{{.text = fmt::format("{}", level.bits), .value = level.bits},
              name_cell(results, *arm, arm->match_problem)};
      add_means(row, *arm, {format_of(column::cross_entropy)});
      if (arm == level.arms[0]) {
        add_means(row, *arm, columns);
      } else {
        add_differences(row, analysis.differences(arm, level.arms[0]), columns);
      }
      table.rows.push_back(std::move(row));
    }
  }
  return table;
}

}  // namespace

Tables::Tables(const Results& results, const Analysis& analysis) {
  for (const Group& group : analysis.groups) {
    const auto add = [&](std::vector<Table>& tables, Table table) {
      if (table.rows.empty()) return;
      for (const std::string& sentence : mixed_tunings_of(group.ranked))
        table.caption += " " + sentence;
      tables.push_back(std::move(table));
    };
    add(ranking, ranking_of(results, group));
    add(measures, measures_of(results, group));
    add(matched, levels_of(results, analysis, group));
    add(differences, differences_of(results, analysis, group));
  }
}

}  // namespace tauloop::report
