#include "report/analysis.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <numeric>
#include <tuple>

namespace tauloop::report {
namespace {

/// 1 for each run that went well.
std::vector<Observation> successes(const Arm& arm, bool by_accuracy) {
  if (by_accuracy) return arm.observations(place_of_metric(column::correct));
  std::vector<Observation> runs = trapped_runs(arm);
  for (Observation& run : runs) run.value = 1 - run.value;
  return runs;
}

void rank(Group& group) {
  group.by_accuracy = std::ranges::all_of(
      group.ranked, [](const Arm* arm) { return arm->mean_of(column::correct).runs > 0; });
  std::map<const Arm*, double> shares;
  for (const Arm* arm : group.ranked)
    shares[arm] = estimate(successes(*arm, group.by_accuracy)).mean;
  std::ranges::stable_sort(group.ranked, std::greater{},
                           [&](const Arm* arm) { return shares[arm]; });
  for (std::size_t i = 0; i < group.ranked.size(); ++i) {
    const bool tied = i > 0 && shares[group.ranked[i]] == shares[group.ranked[i - 1]];
    group.ranks.push_back(tied ? group.ranks.back() : i + 1);
  }

  const std::vector<Observation> first = successes(*group.ranked[0], group.by_accuracy);
  const auto settings = static_cast<double>(group.ranked.size());
  for (const Arm* arm : std::span(group.ranked).subspan(1)) {
    // Bonferroni over every pair, since the first setting was picked by its result.
    const Estimate lead =
        estimate_difference(first, successes(*arm, group.by_accuracy), share_scale);
    if (lead.mean > 0 && lead.p_value * settings * (settings - 1) / 2 < significance)
      group.behind.push_back(arm);
  }
}

/// A group goes by the prompts that were planned, so that a study that is half run has the same.
std::vector<Group> groups_of(const Results& results) {
  std::vector<std::set<std::size_t>> planned(results.manifest.arms.size());
  for (const Manifest::Run& run : results.manifest.runs) planned[run.arm].insert(run.prompt);
  std::vector<Group> groups;
  std::map<std::tuple<std::size_t, int, std::set<std::size_t>>, std::size_t> places;
  for (const Arm* arm : results.arms_where([](const Arm& each) { return !each.human(); })) {
    const std::set<std::size_t>& prompts = planned[arm->runs[0].arm];
    const auto [place, is_new] =
        places.try_emplace({arm->model, arm->tokens, prompts}, groups.size());
    if (is_new) {
      const std::string which = prompts.size() == 1 && results.manifest.prompts.size() > 1
                                    ? fmt::format("prompt {}", *prompts.begin())
                                    : internal::counted(prompts.size(), "prompt");
      groups.push_back({fmt::format("{}, {}, {}{} tokens", results.short_model_of(*arm), which,
                                    results.can_end_early ? "up to " : "", arm->tokens),
                        prompts});
    }
    groups[place->second].ranked.push_back(arm);
  }
  const Arms humans = results.arms_where([](const Arm& each) { return each.human(); });
  std::map<std::string, int> titles;
  for (Group& group : groups) {
    if (const int seen = ++titles[group.title]; seen > 1)
      group.title += fmt::format(" (set {})", seen);
    rank(group);
    const auto is_its = [&](const Run& run) { return group.prompts.contains(run.prompt); };
    for (const Arm* human : humans) {
      if (human->model == group.ranked[0]->model && human->tokens == group.ranked[0]->tokens &&
          std::ranges::all_of(human->runs, is_its))
        group.human = human;
    }
  }
  return groups;
}

/// NaN unless it aims at a cross-entropy. With other feedback, tau is not one.
double level_of(const Arm& arm) {
  if (arm.matched_cross_entropy) return *arm.matched_cross_entropy;
  return arm.target.feedback == Distribution::model ? arm.target.tau : NAN;
}

/// The sampler that the study's baseline is a setting of, or that it names.
std::string baseline_sampler(const Results& results) {
  const auto named =
      std::ranges::find(results.manifest.arms, results.manifest.baseline, &Manifest::Arm::label);
  return named != results.manifest.arms.end() ? named->sampler : results.manifest.baseline;
}

std::vector<Level> levels_of(const std::vector<Group>& groups, const std::string& baseline) {
  std::vector<Level> levels;
  for (const Group& group : groups) {
    std::map<double, Arms> by_bits;
    for (const Arm* arm : group.ranked) {
      if (!std::isnan(level_of(*arm))) by_bits[level_of(*arm)].push_back(arm);
    }
    for (auto& [bits, arms] : by_bits) {
      const auto is_matched = [](const Arm* arm) { return arm->matched_cross_entropy.has_value(); };
      if (std::ranges::none_of(arms, is_matched)) continue;
      // The baseline's sampler goes first, and the others follow in the study's order.
      std::ranges::sort(arms, {},
                        [&](const Arm* arm) { return std::pair(arm->sampler != baseline, arm); });
      levels.push_back({&group, bits, std::move(arms)});
    }
  }
  return levels;
}

/// The baseline's arm for the same model and length. But at a level that the baseline's sampler has
/// too, other samplers are held against that: a difference across levels would only show the level.
std::map<const Arm*, const Arm*> baselines_of(const Results& results,
                                              const std::vector<Level>& levels) {
  const std::string& baseline = results.manifest.baseline;
  std::map<const Arm*, const Arm*> baselines;
  for (const Arm* named :
       results.arms_where([&](const Arm& arm) { return arm.label == baseline; })) {
    for (const Arm& arm : results.arms) {
      if (&arm != named && arm.model == named->model && arm.tokens == named->tokens)
        baselines[&arm] = named;
    }
  }
  const std::string sampler = baseline_sampler(results);
  for (const auto& [group, bits, arms] : levels) {
    if (!baseline.empty() && arms[0]->sampler != sampler) continue;
    for (const Arm* arm : arms) {
      if (arm->sampler != arms[0]->sampler) baselines[arm] = arms[0];
    }
  }
  return baselines;
}

Difference difference_in(const Results& results, std::size_t metric, const Arm& arm,
                         const Arm& other) {
  Difference made{estimate_difference(arm.observations(metric), other.observations(metric),
                                      results.metrics[metric].scale)};
  const bool seeds_depend_on_each_other = metric == place_of_metric(column::self_bleu);
  if (seeds_depend_on_each_other && made.prompts < fewest_prompts_to_generalise)
    made.low = made.high = made.p_value = NAN;
  return made;
}

}  // namespace

std::vector<Observation> trapped_runs(const Arm& arm) {
  std::vector<Observation> runs;
  for (const Run& run : arm.runs)
    runs.push_back(run.observed(
        run.measures.trap != Trap::neither || run.measures[column::looped] == 1 ? 1 : 0));
  return runs;
}

Arms Group::rows() const {
  Arms all = ranked;
  if (human != nullptr) all.push_back(human);
  return all;
}

Analysis::Analysis(const Results& results)
    : groups(groups_of(results)),
      levels(levels_of(groups, baseline_sampler(results))),
      baselines(baselines_of(results, levels)) {
  for (const auto& pair : baselines) comparisons[pair];
  for (const Level& level : levels) {
    for (const Arm* arm : std::span(level.arms).subspan(1)) comparisons[{arm, level.arms[0]}];
  }
  for (std::size_t metric = 0; metric < results.metrics.size(); ++metric) {
    std::vector<double> p_values;
    for (auto& [pair, made] : comparisons)
      p_values.push_back(
          made.emplace_back(difference_in(results, metric, *pair.first, *pair.second)).p_value);
    const std::vector<double> adjusted = holm_adjusted(p_values);
    auto next = adjusted.begin();
    for (auto& [pair, made] : comparisons) made.back().adjusted_p = *next++;
  }
}

}  // namespace tauloop::report
