#include "study/folder.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/results_folder.hpp>
#include <tauloop/io/files.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

namespace tauloop {
namespace {

namespace fs = std::filesystem;

/// What a study and its report write, beside study.json.
constexpr std::array<const char*, 8> own_files{"runs.csv",      "summary.csv",    "lengths.csv",
                                               "by_prompt.csv", "texts.jsonl",    "metrics.json",
                                               "report.html",   "study.copy.yaml"};
constexpr std::array<const char*, 5> own_folders{"traces", "pilots", "judged", "figures", "tables"};

void require_ours_or_free(const fs::path& folder) {
  if (fs::exists(folder) && !fs::is_directory(folder))
    throw InputError(fmt::format("{} is a file; --out takes a folder", folder.string()));
  if (fs::exists(Manifest::path_in(folder))) return;
  const auto require_absent = [&](const char* name) {
    if (!fs::exists(folder / name)) return;
    throw InputError(
        fmt::format("{} holds a {} that this study did not write; choose another --out",
                    folder.string(), name));
  };
  std::ranges::for_each(own_files, require_absent);
  std::ranges::for_each(own_folders, require_absent);
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

/// The lock is held, so nobody is writing these. Other files in the folder may be the user's.
void remove_partial_files(const fs::path& folder) {
  for (const fs::path& path : files_in(folder)) {
    const std::string name = internal::target_of_partial(path).value_or("").filename().string();
    if (name == "study.json" || std::ranges::count(own_files, name) > 0) fs::remove(path);
  }
  for (const char* part : own_folders) {
    for (const fs::path& path : files_in(folder / part)) {
      if (path.extension() == ".partial") fs::remove_all(path);
    }
  }
}

/// By id, the arms that have a trace, even a damaged one, or whose match has begun. Pilots are not
/// listed, so any pilot counts for every match.
std::map<std::string, const Manifest::Arm*> begun_arms(const fs::path& folder,
                                                       const Manifest& manifest) {
  const bool has_pilots = !files_in(folder / "pilots").empty();
  std::map<std::string, const Manifest::Arm*> begun;
  for (const Manifest::Run& run : manifest.runs) {
    const Manifest::Arm& arm = manifest.arms[run.arm];
    const bool is_matching =
        arm.matched_cross_entropy && (has_pilots || !arm.swept.back().second.empty());
    if (is_matching || fs::exists(Manifest::trace_in(folder, run.id))) begun[arm.id] = &arm;
  }
  return begun;
}

void require_same_tunings(const fs::path& folder, const Manifest::Arm& then, Tunings now) {
  for (const auto& [part, tuning] : then.tunings) {
    now.emplace(part, 1);  // A later release may have retuned a part that this one does not list.
    if (now[part] == tuning) continue;
    throw InputError(fmt::format(
        "{} holds results of '{}' under tuning {} of {}, but this tauloop has tuning {}. The study "
        "needs more runs of that sampler, which cannot be mixed with those; choose another --out",
        folder.string(), then.label, tuning, part, now[part]));
  }
}

}  // namespace

std::unique_ptr<FileLock> lock_results(const fs::path& folder) {
  require_ours_or_free(folder);
  fs::create_directories(folder);
  auto lock = std::make_unique<FileLock>(folder / ".lock");
  if (!lock->try_lock())
    throw Error(fmt::format(
        "{} is in use by another tauloop; wait for it, or choose another folder", folder.string()));
  remove_partial_files(folder);
  return lock;
}

std::vector<fs::path> files_of_results(const fs::path& folder) {
  std::vector<fs::path> files = files_in(folder / "ratings");
  files.push_back(Manifest::path_in(folder));
  for (const char* name : own_files) files.push_back(folder / name);
  for (const char* part : own_folders)
    std::ranges::copy(files_in(folder / part), std::back_inserter(files));
  return files;
}

void study::require_inputs_kept(const fs::path& folder, const Study& study) {
  std::vector<fs::path> outputs{Manifest::path_in(folder)};
  for (const char* name : own_files) outputs.push_back(folder / name);
  internal::require_no_overwrite(outputs, study.inputs);
}

void study::require_same_model(const fs::path& folder, const Manifest::Model& then,
                               const Manifest::Model& now) {
  if (now.revision.empty()) return;  // It has not been opened yet.
  if (now.revision != then.revision) {
    throw InputError(
        fmt::format("{} holds results of {} at revision {}, but it is now at {}; set its revision, "
                    "or choose another --out",
                    folder.string(), then.name, then.revision, now.revision));
  }
  if (!then.files.empty() && now.files != then.files) {
    throw InputError(fmt::format(
        "{} holds results of {}, whose tokenizer, config or weights have changed since; put the "
        "files back as they were, or choose another --out",
        folder.string(), then.name));
  }
}

void study::adopt_earlier(const fs::path& folder, const Manifest& earlier, Manifest& planned) {
  std::map<std::string, std::size_t> wanted;  // Each run's model.
  for (const Manifest::Run& run : planned.runs) wanted[run.id] = planned.arms[run.arm].model;
  const bool has_pilots = !files_in(folder / "pilots").empty();
  for (const Manifest::Run& run : earlier.runs) {
    const Manifest::Arm& arm = earlier.arms[run.arm];
    const Manifest::Model& model = earlier.models[arm.model];
    const bool finished = fs::exists(Manifest::trace_in(folder, run.id));
    if (finished && !wanted.contains(run.id)) {
      throw InputError(
          fmt::format("{} holds another study's results: this one does not have its run of '{}' on "
                      "{} (prompt {}, {} tokens{}). "
                      "A study can grow in place, but not shrink, or change a sampler, a model, a "
                      "prompt, the length or what ends a run{}; choose another --out",
                      folder.string(), arm.label, model.name, run.prompt, arm.tokens,
                      run.seed ? fmt::format(", seed {}", *run.seed) : "",
                      earlier.version == planned.version
                          ? ""
                          : ". A preset may also have changed since tauloop " + earlier.version));
    }
    if (wanted.contains(run.id) && (finished || (has_pilots && arm.matched_cross_entropy)))
      require_same_model(folder, model, planned.models[wanted[run.id]]);
  }
  for (Manifest::Model& judge : planned.judges) {
    const auto then = std::ranges::find(earlier.judges, judge.name, &Manifest::Model::name);
    if (then == earlier.judges.end()) continue;
    require_same_model(folder, *then, judge);
    if (judge.revision.empty()) judge = *then;
  }

  std::map<std::string, const Manifest::Arm*> matched;
  for (const Manifest::Arm& arm : earlier.arms) {
    if (arm.matched_cross_entropy) matched[arm.id] = &arm;
  }
  for (Manifest::Arm& arm : planned.arms) {
    if (!arm.matched_cross_entropy || !matched.contains(arm.id)) continue;
    arm.swept = matched[arm.id]->swept;
    arm.config = matched[arm.id]->config;
    arm.python = matched[arm.id]->python;
  }
}

void study::adopt_tunings(const fs::path& folder, const Manifest& earlier,
                          const std::set<std::string>& finished, Manifest& planned) {
  const auto begun = begun_arms(folder, earlier);
  bool has_new_runs = false;
  for (const Manifest::Run& run : planned.runs) {
    if (finished.contains(run.id)) continue;
    has_new_runs = true;
    const Manifest::Arm& arm = planned.arms[run.arm];
    if (begun.contains(arm.id)) require_same_tunings(folder, *begun.at(arm.id), arm.tunings);
  }
  for (Manifest::Arm& arm : planned.arms) {
    const auto then = begun.find(arm.id);
    if (then == begun.end() || then->second->tunings == arm.tunings) continue;
    arm.tunings = then->second->tunings;
    arm.config = then->second->config;  // A tuning may have other defaults.
  }

  if (finished.empty()) return;
  if (!has_new_runs) planned.version = earlier.version;
  planned.earlier_versions = earlier.earlier_versions;
  planned.earlier_versions.push_back(earlier.version);
  std::erase(planned.earlier_versions, planned.version);
}

}  // namespace tauloop
