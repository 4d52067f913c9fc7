#pragma once

// Data goes to stdout; progress and warnings go to stderr.

#include <tauloop/models/language_model.hpp>

#include <exception>
#include <string>
#include <string_view>

namespace tauloop::cli {

/// Ctrl-C, or a request to terminate.
struct Interrupted : std::exception {};

/// Nobody reads stdout any more.
struct PipeClosed : std::exception {};

/// Turns those signals into a flag, so that files are finished or removed. A second one kills.
void catch_signals();
bool interrupted();
bool was_terminated();  ///< Whether the signal was SIGTERM.
void stop_if_interrupted();

/// Writes to stdout and flushes.
void print(std::string_view text);

/// Writes a line to stderr.
void note(std::string_view text);

bool stdout_is_a_terminal();

/// Whether stdout is a terminal that wants colour.
bool wants_color();

/// A bar with the time left on a terminal; elsewhere, a line now and then for jobs that last.
/// It throws Interrupted.
Progress progress_bar();

/// Takes an unfinished bar off the screen.
void clear_progress();

/// "42 s", "3 min 10 s" or "1 h 05 min".
std::string duration_in_words(double seconds);

}  // namespace tauloop::cli
