#pragma once

// Finds the loops in a log or a data set. docs/command.md says what counts as a text.

#include <tauloop/lists/list_file.hpp>
#include <tauloop/loops/loop_detector.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace tauloop::scanning {

struct Options {
  std::optional<lists::Format> format;  ///< By default the extension tells it, or a pipe's start.
  std::optional<std::string> field;
  std::optional<std::string> prompt_field;
  bool lines = false;  ///< Plain text has a text on each line.
  int patience = LoopDetector::default_patience;
};

struct Finding {
  lists::Place place;
  std::optional<std::size_t> choice = {};
  std::optional<std::size_t> turn = {};  ///< The message's position in its conversation, from 0.
  bool is_empty = true;

  Verdict verdict = Verdict::sound;
  std::optional<std::uint64_t> loop_start = {};  ///< In characters.
  std::string channel = {};  ///< Which part of a reply those two are about, unless it is sound.
};

struct Listener {
  std::function<void(const Finding&)> found;
  std::function<void(const std::string&)> note;
};

/// Tells the listener of each text, in order. Bad input throws InputError when it is reached.
void scan(lists::Input& input, const Options& options, const Listener& listener);

}  // namespace tauloop::scanning
