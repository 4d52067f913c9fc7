#pragma once

// Reads a results folder's traces, and notices those that are damaged. A trace is written whole or
// not at all, but a bad copy or a full disk elsewhere can still cut one at the end of a line.

#include <tauloop/experiments/manifest.hpp>
#include <tauloop/models/stopping.hpp>
#include <tauloop/models/trace.hpp>

#include <filesystem>
#include <optional>

namespace tauloop::study {

struct StoredRun {
  Trace trace;
  std::optional<Reply> reply;  ///< None for a human text.

  std::string text() const { return reply ? reply->text : trace.text(); }
};

/// Throws InputError unless the trace has `tokens` steps, or a rule ended it sooner.
StoredRun read_generated(const std::filesystem::path& path, int tokens, const StopRules& rules,
                         std::span<const Token> end_of_text);

/// Throws InputError if the run's trace is missing, damaged or cut short.
StoredRun read_run(const std::filesystem::path& folder, const Manifest& manifest,
                   const Manifest::Run& run);

/// Nothing if the run has not been judged. Throws InputError if the judge's trace is damaged or cut
/// short.
std::optional<Trace> read_judge_trace(const std::filesystem::path& folder, const Manifest& manifest,
                                      const Manifest::Run& run, const Trace& judged);

}  // namespace tauloop::study
