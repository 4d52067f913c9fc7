#pragma once

// A metric is a function of one finished run. To add one, add a row to the table in metrics.cpp.

#include <tauloop/core/pipeline.hpp>
#include <tauloop/experiments/answers.hpp>
#include <tauloop/experiments/statistics.hpp>
#include <tauloop/experiments/text_statistics.hpp>
#include <tauloop/experiments/traps.hpp>
#include <tauloop/models/stopping.hpp>
#include <tauloop/models/trace.hpp>

#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

/// What a pipeline aims at. `tau` is NaN without a controller, and where it moves.
struct Target {
  double tau = NAN;
  Distribution feedback = Distribution::model;
  bool has_guard = false;  ///< A loop guard.
  bool moves = false;      ///< Each step has its own tau, apart from those that only measure it.

  bool exists() const { return moves || !std::isnan(tau); }

  /// Such as "tau 3".
  std::string in_words() const;

  static Target of(const Pipeline& pipeline);
};

/// All that a metric may look at. It borrows the trace, the answers and the judge's trace.
struct FinishedRun {
  explicit FinishedRun(const Trace& its_trace);

  const Trace& trace;
  std::vector<Token> tokens;
  std::vector<double> surprises;
  Mark mark;
  std::optional<Loop> loop;

  std::optional<Reply> reply;  ///< None for a text that was scored and not generated.
  Target target;
  std::span<const std::string> answers;  ///< Any one of them is right.
  Scoring scoring = Scoring::contains;
  const Trace* judge_trace = nullptr;  ///< The same text as a judge reads it.
  double self_bleu = NAN;  ///< It needs the prompt's other texts, so the caller gives it.
};

struct Metric {
  std::string column;
  Scale scale;
  std::function<double(const FinishedRun&)> of;  ///< NaN where it does not apply.
};

/// In the order of runs.csv.
const std::vector<Metric>& built_in_metrics();

/// The columns that other code reads by name.
namespace column {
inline constexpr const char* tokens = "tokens";
inline constexpr const char* cross_entropy = "cross_entropy_bits";
inline constexpr const char* perplexity = "perplexity";
inline constexpr const char* judge_cross_entropy = "judge_cross_entropy_bits";
inline constexpr const char* tau_miss = "tau_miss_bits";
inline constexpr const char* absolute_tau_miss = "absolute_tau_miss_bits";
inline constexpr const char* unreachable = "unreachable";
inline constexpr const char* drift = "drift_bits";
inline constexpr const char* repetition_1 = "repetition_1_percent";
inline constexpr const char* repetition_2 = "repetition_2_percent";
inline constexpr const char* repetition_4 = "repetition_4_percent";
inline constexpr const char* repetition_6 = "repetition_6_percent";
inline constexpr const char* self_bleu = "self_bleu";
inline constexpr const char* trap_onset = "trap_onset_token";
inline constexpr const char* entropy = "entropy_bits";
inline constexpr const char* bored = "bored";
inline constexpr const char* confused = "confused";
inline constexpr const char* looped = "looped";
inline constexpr const char* ended = "ended";
inline constexpr const char* correct = "correct";
inline constexpr const char* alarmed = "alarmed";
inline constexpr const char* repetition_after_alarm = "repetition_6_after_alarm_percent";
inline constexpr const char* discarded_tokens = "discarded_tokens";
}  // namespace column

/// A built-in metric's place in that order.
std::size_t place_of_metric(std::string_view name);

/// Whether runs.csv or by_prompt.csv has a column of this name that does not come from the user.
bool is_built_in_column(std::string_view name);

/// A run's value of each metric.
struct Measures {
  std::vector<double> values;  ///< Of the built-in metrics, in order, and then of a study's own.
  Trap trap = Trap::neither;

  /// The value of a built-in metric.
  double operator[](std::string_view name) const;
};

Measures measure(const FinishedRun& run);

/// One object, with the metrics' column names as keys, and null for NaN.
std::string json_of(const Measures& measures);

}  // namespace tauloop
