#include "report/page_data.hpp"

#include "report/data_files.hpp"
#include "report/markup.hpp"
#include "report/wording.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <set>

namespace tauloop::report {
namespace {

using nlohmann::json;

constexpr std::size_t most_tokens = 200'000;
constexpr std::size_t most_prompt_bytes = 2000;

/// Of the breakdown by prompt.
constexpr std::size_t most_prompts = 200;
constexpr std::size_t most_settings = 16;

json rounded(std::vector<double> values) {
  for (double& value : values) value = std::round(value * 100) / 100;
  return values;
}

/// The runs of a group in the order in which they are embedded: all settings' runs of one prompt
/// and seed together, so that they can be read side by side, and each prompt's first seed before
/// any second one. Prompts come shuffled, since a data set is often sorted.
std::vector<const Run*> in_order_of_use(const Group& group) {
  std::map<std::pair<std::size_t, std::string>, std::vector<const Run*>> cells;
  for (const Arm* arm : group.rows()) {
    for (const std::span<const Run> runs : by_prompt(*arm)) {
      const std::string shuffled = digest_of(std::to_string(runs[0].prompt));
      for (std::size_t i = 0; i < runs.size(); ++i) cells[{i, shuffled}].push_back(&runs[i]);
    }
  }
  std::vector<const Run*> order;
  for (const auto& [place, runs] : cells) order.insert(order.end(), runs.begin(), runs.end());
  return order;
}

std::set<const Run*> sample_of_runs(const Analysis& analysis) {
  std::vector<std::vector<const Run*>> orders;
  std::ranges::transform(analysis.groups, std::back_inserter(orders), in_order_of_use);
  std::set<const Run*> chosen;
  std::vector<std::size_t> taken(orders.size());
  std::size_t tokens = 0;
  // Groups take turns, each with a run of every setting.
  for (bool more = true; more;) {
    more = false;
    for (std::size_t group = 0; group < orders.size(); ++group) {
      const std::size_t end =
          std::min(orders[group].size(), taken[group] + analysis.groups[group].ranked.size());
      for (; taken[group] < end && tokens < most_tokens; ++taken[group]) {
        const Run* run = orders[group][taken[group]];
        // A run's other fields take the room of some tokens.
        if (chosen.insert(run).second)
          tokens += 30 + static_cast<std::size_t>(run->measures[column::tokens]);
        more = true;
      }
    }
  }
  return chosen;
}

json json_of(const Results& results, const Arm& arm, const Run& run) {
  const study::StoredRun stored = results.read(run);
  const Trace& trace = stored.trace;
  return {{"prompt", run.prompt},
          {"seed", run.seed ? json(std::to_string(*run.seed)) : json()},
          {"trap", name_of(run.measures.trap)},
          {"onset", run.measures[column::trap_onset]},
          {"correct", run.measures[column::correct]},
          {"looped", run.measures[column::looped]},
          {"cut", results.can_end_early && run.finish == Finish::length},
          {"alarms", trace.alarms()},
          {"texts", trace.texts},
          {"ending", trace.text().substr(stored.text().size())},
          {"surprise", rounded(trace.column(&Step::surprise_bits))},
          {"tau", arm.target.moves ? rounded(trace.column(&Step::tau)) : json()},
          {"mu", arm.target.exists() ? rounded(trace.column(&Step::mu)) : json()},
          {"temperature",
           std::ranges::all_of(trace.steps,
                               [](const Step& step) { return std::isnan(step.temperature); })
               ? json()
               : rounded(trace.column(&Step::temperature))}};
}

bool is_chat(const Manifest::Model& model) {
  return model.options.contains("chat") && model.options.at("chat") == "true";
}

json json_of(const Results& results, const Run& run) {
  const StudyPrompt& prompt = results.manifest.prompts[run.prompt];
  const bool has_system = !prompt.system.empty() && prompt.messages.empty();
  return {{"text", shortened(prompt.plain_text(), most_prompt_bytes)},
          {"system", has_system ? shortened(prompt.system, most_prompt_bytes / 4) : ""},
          {"answer", shortened(listed(prompt.answers), 200)}};
}

/// For each metric, a row of means for each prompt.
json breakdown_of(const Results& results, const Group& group, json& prompts) {
  const Arms settings = evenly_chosen(group.ranked, most_settings);
  std::map<std::size_t, std::map<const Arm*, std::span<const Run>>> runs;
  for (const Arm* arm : settings) {
    for (const std::span<const Run> some : by_prompt(*arm)) runs[some[0].prompt][arm] = some;
  }
  std::vector<std::size_t> rows;
  rows.reserve(runs.size());
  for (const auto& [prompt, cells] : runs) rows.push_back(prompt);
  rows = evenly_chosen(rows, most_prompts);
  json breakdown{{"prompts", rows},
                 {"all_prompts", runs.size()},
                 {"arms", json::array()},
                 {"metrics", json::array()}};
  for (const Arm* arm : settings) breakdown["arms"].push_back(arm - results.arms.data());
  for (const std::size_t prompt : rows)
    prompts.emplace(std::to_string(prompt), json_of(results, runs[prompt].begin()->second[0]));
  std::vector<MetricFormat> metrics = outcomes_for(results, group.ranked);
  metrics.push_back(format_of(column::cross_entropy));
  for (const MetricFormat& each : metrics) {
    json values = json::array();
    for (const std::size_t prompt : rows) {
      std::vector<double> row;
      for (const Arm* arm : settings) row.push_back(mean_over(runs[prompt][arm], each.metric));
      values.push_back(rounded(row));
    }
    breakdown["metrics"].push_back(
        {{"name", each.heading()}, {"share", each.is_share}, {"values", values}});
  }
  return breakdown;
}

}  // namespace

std::string page_data(const Results& results, const Analysis& analysis) {
  const std::set<const Run*> chosen = sample_of_runs(analysis);
  json data{{"arms", json::array()},
            {"groups", json::array()},
            {"prompts", json::object()},
            {"embedded", chosen.size()},
            {"finished", results.finished}};
  for (const Arm& arm : results.arms) {
    json runs = json::array();
    for (const Run& run : arm.runs) {
      if (!chosen.contains(&run)) continue;
      runs.push_back(json_of(results, arm, run));
      data["prompts"].emplace(std::to_string(run.prompt), json_of(results, run));
    }
    data["arms"].push_back(
        {{"name", arm.name},
         {"where", fmt::format("{}, {} tokens", results.short_model_of(arm), arm.tokens)},
         {"colour", results.colour_of(arm)},
         {"chat", is_chat(results.manifest.models[arm.model])},
         {"tau", arm.target.tau},
         {"runs", runs}});
  }
  for (const Group& group : analysis.groups) {
    json& entry = data["groups"].emplace_back(
        json{{"name", group.title}, {"arms", json::array()}, {"breakdown", nullptr}});
    for (const Arm* arm : group.rows()) entry["arms"].push_back(arm - results.arms.data());
    if (group.prompts.size() > 1 && data["groups"].size() <= most_groups)
      entry["breakdown"] = breakdown_of(results, group, data["prompts"]);
  }
  return data.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace tauloop::report
