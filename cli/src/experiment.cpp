#include "subcommands.hpp"
#include "terminal.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/results_folder.hpp>
#include <tauloop/experiments/runner.hpp>

#include <fmt/core.h>

#include <chrono>

namespace tauloop::cli {

void experiment(const ExperimentArguments& arguments) {
  const Study study = Study::load(arguments.study);
  for (const std::string& notice : study.notices) note(notice);
  RunnerOptions options = arguments.options;
  options.progress = progress_bar();
  options.notify = [](const std::string& notice) {
    clear_progress();
    note(notice);
  };
  if (arguments.dry_run) {
    const Workload work = estimate_study(study, options);
    clear_progress();
    return print(fmt::format("{} runs, of which {} are new: at most {} tokens, in about {}\n",
                             work.runs, work.new_runs, work.new_tokens,
                             duration_in_words(work.seconds)));
  }
  if (options.folder.empty()) throw InputError("experiment needs --out DIR, or --dry-run");

  const auto lock = lock_results(options.folder);
  const auto began = std::chrono::steady_clock::now();
  try {
    const Workload work = run_study(study, options);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - began;
    note(fmt::format("{} runs, of which {} were new, in {}", work.runs, work.new_runs,
                     duration_in_words(time.count())));
  } catch (const Interrupted&) {
    clear_progress();
    note("stopped; the same command goes on from the finished runs");
    throw;
  }
  report_on(options.folder);
}

}  // namespace tauloop::cli
