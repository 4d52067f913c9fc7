#include <tauloop/experiments/manifest.hpp>

#include "counts.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/files.hpp>
#include <tauloop/internal/json.hpp>

#include <fmt/core.h>
#include <xxhash.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace tauloop {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Prompt, text, reference)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Model, name, revision, vocab_size, options)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Arm, id, model, sampler, label, group, showcase,
                                   tokens, swept, matched_cross_entropy, config, judge, python)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Run, id, arm, prompt, seed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, version, title, baseline, tokens, models, judges,
                                   prompts, arms, runs)

namespace {

constexpr int format = 1;

void add_sampled_runs(const Study& study, Manifest& manifest) {
  std::vector<std::string> prompt_ids;
  for (const Prompt& prompt : study.prompts) prompt_ids.push_back(digest_of(prompt.text));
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
      arm.id = digest_of(
          nlohmann::json{study.models[model].identity(), identity, study.end_of_text}.dump());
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
  if (std::ranges::all_of(study.prompts,
                          [](const Prompt& prompt) { return prompt.reference.empty(); }))
    return;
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
      const Prompt& prompt = study.prompts[index];
      if (prompt.reference.empty()) continue;
      manifest.runs.push_back(
          {digest_of(nlohmann::json{arm.id, index, prompt.text, prompt.reference}.dump()),
           manifest.arms.size(), index, std::nullopt});
    }
    manifest.arms.push_back(std::move(arm));
  }
}

bool is_consistent(const Manifest& manifest) {
  const auto good_arm = [&](const Manifest::Arm& arm) {
    return arm.model < manifest.models.size() && nlohmann::json::accept(arm.config) &&
           (!arm.matched_cross_entropy || !arm.swept.empty());
  };
  const auto good_run = [&](const Manifest::Run& run) {
    return run.arm < manifest.arms.size() && run.prompt < manifest.prompts.size() &&
           run.id.find_first_not_of("0123456789abcdef") == run.id.npos;
  };
  return std::ranges::all_of(manifest.arms, good_arm) &&
         std::ranges::all_of(manifest.runs, good_run);
}

}  // namespace

std::string digest_of(const std::string& text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::filesystem::path Manifest::verdict_in(const std::filesystem::path& folder,
                                           const std::string& id, const std::string& judge) {
  return folder / "judged" / fmt::format("{}-{}.jsonl", id, digest_of(judge));
}

Manifest Manifest::plan(const Study& study) {
  Manifest manifest{
      TAULOOP_VERSION, study.title, study.baseline, study.tokens, {}, {}, study.prompts, {}, {}};
  for (const ModelOptions& model : study.models) {
    const bool alone = std::ranges::count(study.models, model.name, &ModelOptions::name) == 1;
    manifest.models.push_back({alone ? model.name : model.identity(), "", 0});
  }
  add_sampled_runs(study, manifest);
  add_human_runs(study, manifest);
  return manifest;
}

Manifest Manifest::read(const std::filesystem::path& folder) {
  const std::string path = path_in(folder).string();
  if (!std::filesystem::exists(path)) {
    throw InputError(
        fmt::format("{} holds no study's results: it has no study.json", folder.string()));
  }
  try {
    nlohmann::json json = internal::parse_data(internal::read_text(path, 256 << 20), path);
    if (json.at("format") != format) {
      throw InputError(fmt::format("{} has format {}, which needs a newer tauloop", path,
                                   json["format"].dump()));
    }
    for (const char* models : {"models", "judges"}) {
      for (nlohmann::json& model : json.at(models))
        model.emplace("options", nlohmann::json::object());
    }
    for (nlohmann::json& arm : json.at("arms")) arm.emplace("python", "");
    auto manifest = counts_in(json, UINT64_MAX, path, "matched_cross_entropy").get<Manifest>();
    if (!is_consistent(manifest))
      throw InputError(path + " is damaged: a run refers to something that is not there");
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format("{} is damaged: {}", path, error.what()));
  }
}

void Manifest::write(const std::filesystem::path& folder) const {
  nlohmann::json json = *this;
  json["format"] = format;
  internal::write_file(path_in(folder),
                       json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace tauloop
