#pragma once

#include "report/analysis.hpp"

namespace tauloop::report {

/// Writes runs.csv, summary.csv, by_prompt.csv, lengths.csv and texts.jsonl. Their columns are
/// promised, so a new one goes after those that a release has had.
void write_data_files(const Results& results, const Analysis& analysis);

/// An arm's runs, prompt by prompt.
std::vector<std::span<const Run>> by_prompt(const Arm& arm);

/// The mean of the values that the runs have of a metric.
double mean_over(std::span<const Run> runs, std::size_t metric);

}  // namespace tauloop::report
