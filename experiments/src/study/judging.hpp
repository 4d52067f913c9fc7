#pragma once

// A judge is another model that scores a study's texts after their prompts.

#include <tauloop/experiments/manifest.hpp>
#include <tauloop/experiments/runner.hpp>

namespace tauloop::study {

/// Opens each judge that has work left, so that a bad one is found before the runs, and notes its
/// revision.
void check_judges(const Study& study, Manifest& manifest, const RunnerOptions& options);

/// Scores each run that has a judge and no judge's trace yet.
void judge_runs(const Study& study, const Manifest& manifest, const RunnerOptions& options);

}  // namespace tauloop::study
