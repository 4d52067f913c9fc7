#include "summary.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace tauloop::cli {

namespace {

/// Such as "its alarm was up at tokens 120 to 184".
std::string alarms_in_words(const Trace& trace) {
  std::vector<std::string> stretches;
  for (const auto& [first, end] : trace.alarms()) {
    stretches.push_back(end - first == 1 ? std::to_string(first)
                                         : fmt::format("{} to {}", first, end - 1));
  }
  if (stretches.empty()) return "saw no loop, and changed nothing";
  const auto rewinds = static_cast<std::size_t>(trace.total(&TraceStep::rewinds));
  const std::string taken_back =
      fmt::format("took back {} tokens in {}; ", trace.total(&TraceStep::discarded_tokens),
                  internal::counted(rewinds, "rewind"));
  return fmt::format("{}its alarm was up at tokens {}", rewinds > 0 ? taken_back : "",
                     fmt::join(stretches, ", "));
}

/// Such as "tau 2.00 to 4.00" for a target that moves.
std::string target_in_words(const FinishedRun& run) {
  if (!run.target.moves) return run.target.in_words();
  std::vector<double> taus = run.trace.column(&Step::tau);
  std::erase_if(taus, [](double tau) { return std::isnan(tau); });
  const auto [low, high] = std::ranges::minmax(taus);
  return fmt::format("tau {:.2f}{} over {}", low, high > low ? fmt::format(" to {:.2f}", high) : "",
                     internal::counted(taus.size(), "token"));
}

}  // namespace

std::string summary_of(const FinishedRun& run) {
  const Measures measures = measure(run);
  const Target& target = run.target;
  if (measures[column::tokens] == 0) return "cross-entropy  none: there are no tokens";
  std::string text = fmt::format("cross-entropy  {:.3f} bits a token (perplexity {:.2f})",
                                 measures[column::cross_entropy], measures[column::perplexity]);
  if (target.moves && std::isnan(measures[column::tau_miss])) {
    text += "\ntarget         none: the controller never acted";
  } else if (target.exists()) {
    text +=
        fmt::format("\ntarget         {}, off by {:+.3f} bits{}", target_in_words(run),
                    measures[column::tau_miss],
                    target.feedback == Distribution::model ? "" : " (in the sampled distribution)");
  }
  if (target.has_guard) text += "\nloop guard     " + alarms_in_words(run.trace);
  std::vector<std::string> repeats;
  for (const auto& [n, percent] : {std::pair(1, measures[column::repetition_1]),
                                   {2, measures[column::repetition_2]},
                                   {4, measures[column::repetition_4]},
                                   {6, measures[column::repetition_6]}}) {
    if (!std::isnan(percent)) repeats.push_back(fmt::format("{:.1f}% of {}-grams", percent, n));
  }
  std::string trap =
      measures[column::tokens] < shortest_trapped_text ? "not measured: too short" : "none";
  if (measures.trap != Trap::neither)
    trap = fmt::format("{} from token {}", name_of(measures.trap), measures[column::trap_onset]);
  return fmt::format("{}\nrepetition     {}\ntrap           {}", text, fmt::join(repeats, ", "),
                     trap);
}

std::string unreachable_warning(const SequenceState& state) {
  const ControlState& control = state.control;
  const double miss = control.stretch_miss / static_cast<double>(control.stretch_steps);
  return fmt::format(
      "warning: tau {:g} is unreachable: for {} tokens up to step {}, the controller could do no "
      "more and "
      "the mean surprise stayed {:.2f} bits {} it. {}",
      control.tau, control.stretch_steps, state.step - 1, std::abs(miss),
      miss < 0 ? "below" : "above",
      miss < 0 ? "Lower controller.tau, or loosen the filters and mu_max. Mirostat cannot go above "
                 "plain sampling; cruise and the thermostat can, up to their max_temperature."
               : "Raise controller.tau, or lower mu_min and the penalties if they are set.");
}

}  // namespace tauloop::cli
