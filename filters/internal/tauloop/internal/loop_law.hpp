#pragma once

// When the loop guard's alarm goes up and down, and how hard it steers. If a constant
// changes, the figures of docs/loop_guard.md must be measured again. All the
// arithmetic is exact or plain IEEE, so every CPU and GPU gets the same bits.

#include <tauloop/core/logits.hpp>
#include <tauloop/core/numerics.hpp>

#include <cstdint>

namespace tauloop::internal::loops {

/// How far back repeats are looked for. A loop must turn twice within it.
inline constexpr int window = 4096;
/// Short enough that a loop with a word changed still mostly repeats.
inline constexpr int short_gram = 3;
/// Long enough that tables and boilerplate rarely bring one three times in a row.
inline constexpr int long_gram = 16;

/// What is known about the text's latest token.
struct Observation {
  bool repeats = false;     ///< It completes a short n-gram that has come before.
  bool third_time = false;  ///< It completes a long one that has come twice before.
  bool same_as_last = false;
  bool forced = false;
  std::uint64_t context = 0;  ///< The two tokens before it.
};

struct State {
  bool alarm = false;
  double pressure = 0;  ///< In nats: what a token loses, under the alarm, if it would repeat.

  // Four scores, each for a kind of loop. Any of them can raise the alarm.
  double stuck = 0;
  double verbatim = 0;
  double counting = 0;
  double circling = 0;

  int streak = 0;                       ///< How many tokens in a row have repeated.
  std::uint64_t break_context = ~0ULL;  ///< The context in which the last long streak ended.
  int fresh = 0;                ///< Under the alarm: new tokens less repeated ones, never below 0.
  int circling_counts_for = 0;  ///< After an alarm: for how many more tokens `circling` counts.
};

struct Law {
  double patience;
  bool strict;

  TAULOOP_PORTABLE State next(State state, const Observation& seen) const {
    // Indentation, rulers and padding are runs of one token, and some tokenizers spell them out at
    // great length. So such runs have a score of their own, and add nothing to the next two.
    state.stuck = seen.same_as_last ? state.stuck + 1 : 0;
    const int weight = seen.same_as_last ? 0 : 1;
    score_counting(state, seen, weight);
    // A text may quote itself once, so only the third time counts. Boilerplate brings a new name
    // now and then, which a word-for-word loop never does, so a new 3-gram takes much off.
    const int decrease = seen.repeats ? 1 : long_gram + 1;
    state.verbatim = numerics::max(0.0, state.verbatim + (seen.third_time ? weight : -decrease));
    // This rises once more than a third of the tokens repeat, as they also do in ordinary code.
    const bool counts_circling = strict || state.circling_counts_for > 0;
    state.circling =
        counts_circling ? numerics::max(0.0, state.circling + (seen.repeats ? 1 : -0.5)) : 0;
    state.circling_counts_for = numerics::max(0, state.circling_counts_for - 1);
    update_pressure(state, seen);
    if (state.alarm) return lowered_if_over(state, seen);
    // Ordinary text has long runs of one token, and tables that look like counting, so those scores
    // need more than `patience`. Circling counts only once a loop is likely, so it needs far less.
    state.alarm = state.stuck > 1.5 * patience || state.verbatim > patience ||
                  state.counting > 1.875 * patience || state.circling > patience / 12;
    return state;
  }

 private:
  /// A loop that counts ("Step 60: mix well. Step 61: mix well.") never repeats for long, and no
  /// more than a table does. But it always leaves its template at the same place, where a table or
  /// a program does so at many.
  TAULOOP_PORTABLE static void score_counting(State& state, const Observation& seen, int weight) {
    constexpr int longest_line = 39;  // So that one long quotation is not taken for many lines.
    constexpr double new_place = 24;  // What a line that differs at another place takes off.
    // A number that is spelled digit by digit has short streaks inside it, which are no lines.
    constexpr int shortest_line = 3;
    if (seen.repeats) {
      state.streak = numerics::min(state.streak + weight, longest_line);
      return;
    }
    double change = -0.5;  // Each new token takes a little off, so that prose stays at 0.
    if (state.streak >= shortest_line) {
      change += seen.context == state.break_context ? state.streak : -new_place;
      state.break_context = seen.context;
    }
    state.counting = numerics::max(0.0, state.counting + change);
    state.streak = 0;
  }

  /// A pressure that rises slowly breaks the loop where the model is least sure, which tends to be
  /// a natural place such as the start of a sentence. It also grows by a share of itself, so that
  /// no loop is too sure for it. It fades slowly, and so a second alarm does not start from
  /// nothing.
  TAULOOP_PORTABLE static void update_pressure(State& state, const Observation& seen) {
    constexpr double step = 0.3;  // Nats a repeat: a usual sentence's worth outweighs a sure token.
    constexpr double growth = 1 + 1.0 / 128;
    constexpr double decay = 0.99;  // It halves in about 70 tokens.
    constexpr double negligible = 0.01;
    constexpr double highest = 1e6;  // Far beyond any gap between logits, but still finite.
    if (!state.alarm || !seen.repeats) {
      state.pressure = state.pressure < negligible ? 0 : decay * state.pressure;
    } else if (!seen.forced) {
      state.pressure = numerics::min(state.pressure * growth + step, highest);
    }
  }

  TAULOOP_PORTABLE static State lowered_if_over(State state, const Observation& seen) {
    state.fresh = numerics::max(0, state.fresh + (seen.repeats ? -1 : 1));
    // One new sentence does not end a loop, since the model often falls straight back into it.
    constexpr int fresh_tokens_needed = 64;
    constexpr int tokens_of_relapse_risk = 1024;
    if (state.fresh < fresh_tokens_needed) return state;
    return {.pressure = state.pressure, .circling_counts_for = tokens_of_relapse_risk};
  }
};

}  // namespace tauloop::internal::loops
