#include "study/judging.hpp"

#include "study/folder.hpp"
#include "study/stored_runs.hpp"

#include <tauloop/io/files.hpp>
#include <tauloop/models/generation.hpp>
#include <tauloop/models/local_files.hpp>
#include <tauloop/models/scoring.hpp>

#include <algorithm>

namespace tauloop::study {
namespace {

bool is_judged(const std::filesystem::path& folder, const Manifest& manifest,
               const Manifest::Run& run) {
  if (folder.empty() || !std::filesystem::exists(Manifest::trace_in(folder, run.id))) return false;
  try {
    return read_judge_trace(folder, manifest, run, read_trace(Manifest::trace_in(folder, run.id)))
        .has_value();
  } catch (const InputError&) {
    return false;  // What is damaged is made again.
  }
}

std::vector<Manifest::Run> unjudged(const Manifest& manifest, const std::string& judge,
                                    const std::filesystem::path& folder) {
  std::vector<Manifest::Run> runs = manifest.runs;
  std::erase_if(runs, [&](const Manifest::Run& run) {
    return manifest.arms[run.arm].judge != judge || is_judged(folder, manifest, run);
  });
  return runs;
}

/// Opens a judge, and brings `record` up to date with it.
std::unique_ptr<LanguageModel> open_judge(const Study& study, Manifest::Model& record,
                                          const RunnerOptions& options) {
  const auto judged = std::ranges::find_if(study.variants, [&](const Variant& variant) {
    return variant.judge && variant.judge->identity() == record.name;
  });
  ModelOptions wanted = judged->judge.value();
  wanted.threads = options.threads;
  auto model = options.extensions.open(wanted, options.progress);
  record.follow(model->info());
  record.files = local_model_digest(wanted.name);
  return model;
}

/// The judge may have another tokenizer, so it is given text. To one that spells end-of-text
/// otherwise, the writer's would be a very surprising word, so it is given its own.
std::string text_for(const LanguageModel& judge, const StoredRun& run) {
  const std::vector<Token>& ends = judge.info().end_of_text;
  std::string text = run.trace.text();
  if (!run.reply || run.reply->finish != Finish::end_of_text || ends.empty()) return text;
  const auto closes_it = [&](Token end) { return text.ends_with(judge.text_of(end)); };
  if (std::ranges::any_of(ends, closes_it)) return text;
  return run.reply->text + std::string(judge.text_of(ends[0]));
}

}  // namespace

void check_judges(const Study& study, Manifest& manifest, const RunnerOptions& options) {
  for (Manifest::Model& judge : manifest.judges) {
    const std::vector<Manifest::Run> runs = unjudged(manifest, judge.name, options.folder);
    if (runs.empty()) continue;
    const auto model = open_judge(study, judge, options);
    sequences_that_fit(model->info(), {.memory_gib = study.memory_gib},
                       static_cast<std::size_t>(std::min(model->info().context, study.tokens)));
    const EncodedText first = encode_after(*model, manifest.prompts[runs[0].prompt], "");
    manifest.add_notice(missing_bos_warning(*model, first.context, "add_bos: true for the judge"));
  }
}

void judge_runs(const Study& study, const Manifest& manifest, const RunnerOptions& options) {
  for (const Manifest::Model& judge : manifest.judges) {
    const std::vector<Manifest::Run> runs = unjudged(manifest, judge.name, options.folder);
    if (runs.empty()) continue;
    std::filesystem::create_directories(options.folder / "judged");
    Manifest::Model now = judge;
    const auto model = open_judge(study, now, options);
    require_same_model(options.folder, judge, now);
    double done = 0;
    for (const Manifest::Run& run : runs) {
      const std::string text = text_for(*model, read_run(options.folder, manifest, run));
      const Trace judge_trace =
          score(*model, encode_after(*model, manifest.prompts[run.prompt], text));
      if (!judge_trace.steps.empty()) {
        internal::write_file(Manifest::judge_trace_in(options.folder, run.id, judge.name),
                             trace_lines(judge_trace));
      }
      if (options.progress)
        options.progress("judging the texts", ++done, static_cast<double>(runs.size()));
    }
  }
}

}  // namespace tauloop::study
