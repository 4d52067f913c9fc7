#include "study/judging.hpp"

#include <tauloop/experiments/batch_generation.hpp>
#include <tauloop/experiments/scoring.hpp>
#include <tauloop/experiments/trace.hpp>
#include <tauloop/internal/files.hpp>

#include <algorithm>

namespace tauloop::study {
namespace {

std::vector<Manifest::Run> unjudged(const Manifest& manifest, const std::string& judge,
                                    const std::filesystem::path& folder) {
  std::vector<Manifest::Run> runs = manifest.runs;
  std::erase_if(runs, [&](const Manifest::Run& run) {
    return manifest.arms[run.arm].judge != judge ||
           std::filesystem::exists(Manifest::verdict_in(folder, run.id, judge));
  });
  return runs;
}

std::unique_ptr<LanguageModel> open_judge(const Study& study, const std::string& name,
                                          const RunnerOptions& options) {
  const auto judged = std::ranges::find_if(study.variants, [&](const Variant& variant) {
    return variant.judge && variant.judge->identity() == name;
  });
  ModelOptions wanted = judged->judge.value();
  wanted.threads = options.threads;
  return options.extensions.open(wanted, options.progress);
}

}  // namespace

void check_judges(const Study& study, Manifest& manifest, const RunnerOptions& options) {
  for (Manifest::Model& judge : manifest.judges) {
    if (unjudged(manifest, judge.name, options.folder).empty()) continue;
    const ModelInfo info = open_judge(study, judge.name, options)->info();
    sequences_that_fit(info, {.memory_gib = study.memory_gib},
                       static_cast<std::size_t>(std::min(info.context, study.tokens)));
    judge = {judge.name, info.revision, info.vocab_size, info.options};
  }
}

void judge_runs(const Study& study, const Manifest& manifest, const RunnerOptions& options) {
  for (const Manifest::Model& judge : manifest.judges) {
    const std::vector<Manifest::Run> runs = unjudged(manifest, judge.name, options.folder);
    if (runs.empty()) continue;
    std::filesystem::create_directories(options.folder / "judged");
    const auto model = open_judge(study, judge.name, options);
    double done = 0;
    for (const Manifest::Run& run : runs) {
      // The judge may have another tokenizer, so it is given text.
      const std::vector<Token> text =
          model->encode(read_trace(Manifest::trace_in(options.folder, run.id)).text());
      const std::vector<Token> prompt =
          model->encode(model->as_prompt(manifest.prompts[run.prompt].text));
      Sampler sampler({}, judge.vocab_size, {});
      const std::vector<Step> steps = score(*model, sampler, prompt, text);
      if (!steps.empty()) {
        internal::write_file(Manifest::verdict_in(options.folder, run.id, judge.name),
                             trace_lines(make_trace(*model, steps)));
      }
      if (options.progress)
        options.progress("judging the texts", ++done, static_cast<double>(runs.size()));
    }
  }
}

}  // namespace tauloop::study
