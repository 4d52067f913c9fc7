// Lists a study's runs, and names them. Stored results are found by these names, so what goes into
// one may never change: a new setting is added to it only where that setting is used.

#include <tauloop/experiments/manifest.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace tauloop {
namespace {

void add_sampled_runs(const Study& study, Manifest& manifest) {
  std::vector<std::string> prompt_ids;
  for (const StudyPrompt& prompt : study.prompts)
    prompt_ids.push_back(digest_of(prompt.identity()));
  for (const Variant& variant : study.variants) {
    Manifest::Arm arm{.id = {},
                      .sampler = variant.sampler,
                      .label = variant.label(),
                      .group = variant.group,
                      .showcase = variant.showcase,
                      .tokens = variant.tokens,
                      .swept = variant.swept,
                      .matched_cross_entropy = {},
                      .config = {},
                      .judge = variant.judge ? variant.judge->identity() : "",
                      .python = {}};
    arm.follow(variant.recipe());
    arm.tunings = tunings_of(arm.config);
    if (!arm.judge.empty() &&
        std::ranges::count(manifest.judges, arm.judge, &Manifest::Model::name) == 0)
      manifest.judges.push_back({arm.judge, "", 0});
    if (variant.match) {
      arm.swept.emplace_back(variant.match->key, "");
      arm.matched_cross_entropy = variant.match->cross_entropy;
    }
    const std::string identity = variant.identity();
    for (const std::size_t model : variant.models) {
      arm.model = model;
      nlohmann::json decisive{study.models[model].identity(), identity, study.stop.end_of_text};
      if (!study.stop.texts.empty()) decisive.push_back(study.stop.texts);
      arm.id = digest_of(decisive.dump());
      for (const std::size_t prompt : variant.prompts) {
        for (const std::uint64_t seed : variant.seeds) {
          const std::string id =
              digest_of(fmt::format("{} {} {} {}", arm.id, prompt, prompt_ids[prompt], seed));
          manifest.runs.push_back({id, manifest.arms.size(), prompt, seed});
        }
      }
      manifest.arms.push_back(arm);
    }
  }
}

/// Repetition depends on length, so a reference is scored at each length that its model writes.
void add_human_runs(const Study& study, Manifest& manifest) {
  if (!study.has_references()) return;
  std::set<std::pair<std::size_t, int>> extents;
  for (const Manifest::Arm& arm : manifest.arms) extents.emplace(arm.model, arm.tokens);
  for (const auto& [model, tokens] : extents) {
    Manifest::Arm arm;
    arm.id =
        digest_of(nlohmann::json{study.models[model].identity(), human_sampler, tokens}.dump());
    arm.model = model;
    arm.sampler = arm.label = human_sampler;
    arm.tokens = tokens;
    arm.config = Config::parse("").json();
    if (!manifest.judges.empty()) arm.judge = manifest.judges[0].name;
    for (std::size_t index = 0; index < study.prompts.size(); ++index) {
      const StudyPrompt& prompt = study.prompts[index];
      if (prompt.reference.empty()) continue;
      manifest.runs.push_back(
          {digest_of(nlohmann::json{arm.id, index, prompt.identity(), prompt.reference}.dump()),
           manifest.arms.size(), index, std::nullopt});
    }
    manifest.arms.push_back(std::move(arm));
  }
}

}  // namespace

Manifest Manifest::plan(const Study& study) {
  Manifest manifest;
  manifest.version = TAULOOP_VERSION;
  manifest.title = study.title;
  manifest.baseline = study.baseline;
  manifest.tokens = study.tokens;
  manifest.prompts = study.prompts;
  manifest.carried_columns = study.carried_columns;
  manifest.stop = study.stop;
  manifest.scoring = study.scoring;
  manifest.notices = study.notices;
  for (const OwnMetric& metric : study.metrics)
    manifest.metrics.push_back({metric.column, digest_of(metric.target + "\n" + metric.source)});
  for (const ModelOptions& model : study.models) {
    const bool alone = std::ranges::count(study.models, model.name, &ModelOptions::name) == 1;
    manifest.models.push_back({alone ? model.name : model.identity(), "", 0});
  }
  add_sampled_runs(study, manifest);
  add_human_runs(study, manifest);
  return manifest;
}

}  // namespace tauloop
