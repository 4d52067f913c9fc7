#pragma once

// A trace is JSON Lines, with one object per token.

#include <tauloop/core/state.hpp>
#include <tauloop/models/language_model.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tauloop {

struct TraceStep : Step {
  /// Of the distribution that the token was drawn from. NaN in results of format 1.
  double entropy_bits = NAN;
  /// What the loop guard took back just before this step.
  int rewinds = 0;
  int discarded_tokens = 0;
};

struct Trace {
  std::vector<TraceStep> steps;

  /// The characters that each token completes, so that together they are the text.
  std::vector<std::string> texts;

  std::vector<Token> tokens() const;
  std::vector<double> column(double TraceStep::*figure) const;
  std::string text() const;

  /// The sum of a count over the steps.
  std::int64_t total(int TraceStep::*count) const;

  /// Each stretch of steps under the loop guard's alarm: its first, and the one after its last.
  std::vector<std::pair<std::size_t, std::size_t>> alarms() const;
};

/// The first `prompt_bytes` of the first token are the prompt's, and are left out of its text.
Trace make_trace(const LanguageModel& model, std::vector<TraceStep> steps,
                 std::size_t prompt_bytes = 0);

/// One line, with its newline. A figure that JSON cannot spell is null; `mu` and `temperature` are
/// left out if they are NaN, and a flag such as `looping` unless it is true.
std::string trace_line(std::size_t number, const TraceStep& step,
                       std::optional<std::string_view> text = std::nullopt,
                       std::span<const double> probabilities = {});

std::string trace_lines(const Trace& trace);

/// Throws an InputError that names the line of a damaged file. Only the caller can know whether
/// lines are missing from its end.
Trace read_trace(const std::filesystem::path& path);

}  // namespace tauloop
