#include <tauloop/experiments/manifest.hpp>

#include "study/search.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/json.hpp>

#include <fmt/core.h>
#include <xxhash.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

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

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Message, role, content)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StudyPrompt, text, messages, system, reference, answers, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Model, name, revision, vocab_size, options, files,
                                   end_of_text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Arm, id, model, sampler, label, group, showcase,
                                   tokens, swept, matched_cross_entropy, matched_at_edge, config,
                                   judge, python, tunings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Run, id, arm, prompt, seed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Metric, column, code)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, format, version, earlier_versions, title, baseline,
                                   tokens, models, judges, prompts, carried_columns, metrics,
                                   notices, arms, runs)

namespace {

using nlohmann::json;

constexpr int latest_format = 3;

constexpr const char* soft_tau = "tau (auto or a band)";

/// Each is a key of a config, a controller's type or that. Raise its number in any release that
/// changes the tokens or the trace that it gives, also by a new default.
constexpr std::pair<const char*, int> current_tunings[] = {
    {"loop_guard", 2},
    {"cruise", 2},
    {"keep_quotes", 2},
    {soft_tau, 2},
};

/// Format 3 has the fields of format 2, and is written only if some tuning is above 1. A release
/// that reads only format 2 takes no notice of tunings, and would add runs of the first to such an
/// arm.
int format_for(const Manifest& manifest) {
  for (const Manifest::Arm& arm : manifest.arms) {
    for (const auto& [part, tuning] : arm.tunings) {
      if (tuning > 1) return latest_format;
    }
  }
  return 2;
}

/// Format 1 kept this only in the study's copy. Without that, runs may have stopped early.
std::string end_of_text_in_copy(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "study.copy.yaml";
  if (!std::filesystem::exists(path)) return "stop";
  const internal::Node study =
      internal::parse_yaml(internal::read_text(path, internal::max_document_bytes), path.string());
  const internal::Node* rule = study.find("end_of_text");
  return rule != nullptr ? internal::lower_case(rule->text) : "continue";
}

/// Adds what format 2 has, as a study of format 1 had it.
void migrate_format_1(json& manifest, const std::filesystem::path& folder) {
  const auto fill = [](json& object, const json& defaults) {
    for (const auto& each : defaults.items()) object.emplace(each.key(), each.value());
  };
  fill(manifest, {{"end_of_text", end_of_text_in_copy(folder)},
                  {"stop", json::array()},
                  {"scoring", scoring_names[0]},
                  {"carried_columns", json::array()},
                  {"metrics", json::array()},
                  {"notices", json::array()}});
  for (const char* models : {"models", "judges"}) {
    for (json& model : manifest.at(models))
      fill(model, {{"options", json::object()}, {"files", ""}, {"end_of_text", json::array()}});
  }
  for (json& prompt : manifest.at("prompts")) fill(prompt, StudyPrompt{});
  for (json& arm : manifest.at("arms")) {
    // It did not keep a match's range, so only the usual ones are known.
    bool at_edge = false;
    if (!arm.at("matched_cross_entropy").is_null() && !arm.at("swept").empty()) {
      const auto [key, value] = arm["swept"].back().get<Setting>();
      const std::optional<Match> usual = Match::usual_for(key);
      at_edge = usual && study::is_at_edge(*usual, value);
    }
    fill(arm, {{"python", ""}, {"matched_at_edge", at_edge}});
  }
}

/// Adds what a folder of tauloop 0.1.0 lacks. A part with no recorded tuning was at its first.
void add_first_tunings(json& manifest) {
  manifest.emplace("earlier_versions", json::array());
  for (json& arm : manifest.at("arms")) {
    arm.emplace("tunings", json::object());
    for (const auto& [part, current] : tunings_of(arm.at("config")))
      arm["tunings"].emplace(part, 1U);
  }
}

template <class Choice>
Choice stored_choice(const json& name, const std::vector<std::string>& names,
                     const std::string& path) {
  if (const std::optional<Choice> choice = internal::named<Choice>(names, name)) return *choice;
  throw InputError(fmt::format("{} is damaged: {} is unknown", path, name.dump()));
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

Tunings tunings_of(const std::string& config) {
  const json settings = internal::parse_data(config, "a sampler's config");
  const json controller = settings.value("controller", json());
  const auto is_soft = [](const json& owner) {
    return owner.contains("tau") && (owner["tau"] == "auto" || owner["tau"].is_object());
  };
  const bool has_soft_tau =
      controller.is_object() &&
      (is_soft(controller) || std::ranges::any_of(controller.value("sections", json()), is_soft));
  Tunings used;
  for (const auto& [part, tuning] : current_tunings) {
    const json setting = settings.value(part, json());
    const bool is_stage = setting.is_object() || setting == true;
    if (is_stage || (std::string_view(part) == soft_tau && has_soft_tau) ||
        (controller.is_object() && controller.at("type") == part))
      used[part] = tuning;
  }
  return used;
}

std::filesystem::path Manifest::judge_trace_in(const std::filesystem::path& folder,
                                               const std::string& id, const std::string& judge) {
  return folder / "judged" / fmt::format("{}-{}.jsonl", id, digest_of(judge));
}

void Manifest::Model::follow(const ModelInfo& info) {
  revision = info.revision;
  vocab_size = info.vocab_size;
  options = info.options;
  end_of_text = info.end_of_text;
}

Manifest Manifest::read(const std::filesystem::path& folder) {
  const std::string path = path_in(folder).string();
  if (!std::filesystem::exists(path)) {
    throw InputError(
        fmt::format("{} holds no study's results: it has no study.json", folder.string()));
  }
  try {
    json stored = internal::parse_data(internal::read_text(path, 256 << 20), path);
    if (stored.at("format") == 1) {
      migrate_format_1(stored, folder);
    } else if (stored["format"] != 2 && stored["format"] != latest_format) {
      throw InputError(fmt::format("{} has format {}, which needs a newer tauloop", path,
                                   stored["format"].dump()));
    }
    add_first_tunings(stored);
    auto manifest =
        internal::counts_in(stored, UINT64_MAX, path, "matched_cross_entropy").get<Manifest>();
    manifest.stop = {stored_choice<EndOfText>(stored.at("end_of_text"), end_of_text_names, path),
                     stored.at("stop")};
    manifest.scoring = stored_choice<Scoring>(stored.at("scoring"), scoring_names, path);
    check_stop_texts(manifest.stop.texts, path + ": stop");
    if (!is_consistent(manifest))
      throw InputError(path + " is damaged: a run refers to something that is not there");
    return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format("{} is damaged: {}", path, error.what()));
  }
}

void Manifest::add_notice(const std::string& notice) {
  if (!notice.empty() && std::ranges::count(notices, notice) == 0) notices.push_back(notice);
}

void Manifest::write(const std::filesystem::path& folder) const {
  json stored = *this;
  stored["format"] = format_for(*this);
  stored["end_of_text"] = end_of_text_names[static_cast<std::size_t>(stop.end_of_text)];
  stored["stop"] = stop.texts;
  stored["scoring"] = scoring_names[static_cast<std::size_t>(scoring)];
  internal::write_file(path_in(folder),
                       stored.dump(1, ' ', false, json::error_handler_t::replace) + "\n");
}

}  // namespace tauloop
