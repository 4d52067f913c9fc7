#include "study/folder.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/runner.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace tauloop::study {

namespace fs = std::filesystem;

namespace {

void require_same_revision(const fs::path& folder, const Manifest::Model& then,
                           const Manifest::Model& now) {
  if (now.revision.empty() || now.revision == then.revision) return;
  throw InputError(
      fmt::format("{} holds results of {} at revision {}, but it is now at {}; set its revision, "
                  "or choose another --out",
                  folder.string(), then.name, then.revision, now.revision));
}

}  // namespace

void require_ours_or_free(const fs::path& folder) {
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    throw InputError(fmt::format("{} is a file; --out takes a folder", folder.string()));
  }
  if (fs::exists(Manifest::path_in(folder))) return;
  for (const char* name : {"runs.csv", "summary.csv", "lengths.csv", "texts.jsonl", "report.html",
                           "study.copy.yaml", "traces", "pilots", "judged", "figures"}) {
    if (!fs::exists(folder / name)) continue;
    throw InputError(
        fmt::format("{} holds a {} that this study did not write; choose another --out",
                    folder.string(), name));
  }
}

void adopt_earlier(const fs::path& folder, Manifest& planned) {
  if (!fs::exists(Manifest::path_in(folder))) return;
  const Manifest earlier = Manifest::read(folder);
  std::map<std::string, std::size_t> wanted;  // Each run's model.
  for (const Manifest::Run& run : planned.runs) wanted[run.id] = planned.arms[run.arm].model;
  for (const Manifest::Run& run : earlier.runs) {
    if (!fs::exists(Manifest::trace_in(folder, run.id))) continue;
    const Manifest::Arm& arm = earlier.arms[run.arm];
    const Manifest::Model& model = earlier.models[arm.model];
    if (!wanted.contains(run.id)) {
      throw InputError(
          fmt::format("{} holds another study's results: this one does not have its run of '{}' on "
                      "{} (prompt {}, {} tokens{}). "
                      "A study can grow in place, but not change or shrink; choose another --out",
                      folder.string(), arm.label, model.name, run.prompt, arm.tokens,
                      run.seed ? fmt::format(", seed {}", *run.seed) : ""));
    }
    require_same_revision(folder, model, planned.models[wanted[run.id]]);
  }
  for (Manifest::Model& judge : planned.judges) {
    const auto then = std::ranges::find(earlier.judges, judge.name, &Manifest::Model::name);
    if (then == earlier.judges.end()) continue;
    require_same_revision(folder, *then, judge);
    if (judge.revision.empty()) judge = *then;
  }

  std::map<std::string, const Manifest::Arm*> arms;
  for (const Manifest::Arm& arm : earlier.arms) arms[arm.id] = &arm;
  for (Manifest::Arm& arm : planned.arms) {
    if (!arm.matched_cross_entropy || !arms.contains(arm.id) ||
        !arms[arm.id]->matched_cross_entropy)
      continue;
    arm.swept = arms[arm.id]->swept;
    arm.config = arms[arm.id]->config;
    arm.python = arms[arm.id]->python;
  }
}

void remove_partial_files(const fs::path& folder) {
  for (const char* part : {"traces", "pilots", "judged", "figures"}) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder / part, absent)) {
      if (entry.path().extension() == ".partial") fs::remove(entry.path());
    }
  }
}

}  // namespace tauloop::study

namespace tauloop {

std::unique_ptr<FileLock> lock_results(const std::filesystem::path& folder) {
  study::require_ours_or_free(folder);
  std::filesystem::create_directories(folder);
  auto lock = std::make_unique<FileLock>(folder / ".lock");
  if (!lock->try_lock())
    throw Error(fmt::format(
        "{} is in use by another tauloop; wait for it, or choose another folder", folder.string()));
  return lock;
}

}  // namespace tauloop
