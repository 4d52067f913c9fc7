#pragma once

#include "draft.hpp"

#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/internal/loops/detector.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

/// The loop guard over one choice's text, where there are no logits. It holds text back, and goes
/// back, by the same signs as LoopWatch.
class TextWatch {
 public:
  /// The reply goes on from `prefill`, which cannot be taken back.
  TextWatch(const LoopGuardOptions& options, std::string_view prompt, std::string prefill);

  /// Reads the step's piece, and sets its flags.
  void read(Draft::Step& step);

  /// How many of the last steps may belong to a loop that is forming.
  std::size_t held() const;

  /// Whether the text is in a loop that the guard's action should end.
  bool has_alarm() const;

  /// For an alarm: the first of the steps that are the loop's.
  std::size_t onset(const std::vector<Draft::Step>& steps) const;

  /// Starts again from the steps that were kept, and is then wary of a relapse.
  void resume(std::vector<Draft::Step> kept);

  /// Whether prose is repeating soon after a loop, or the loop has not yet been left.
  bool is_circling() const { return detector_.echoes() || is_in_loop(); }
  bool is_in_code() const { return detector_.is_in_code(); }

 private:
  bool is_in_loop() const { return detector_.now().verdict == Verdict::loop; }
  bool has_relapsed() const;

  LoopGuardOptions options_;
  std::string prefill_;
  internal::loops::Detector detector_;
  std::string thinking_;
  std::size_t forming_for_ = 0;    ///< In steps.
  std::size_t repeating_for_ = 0;  ///< Since it resumed: the last steps that copy prose.
  std::size_t grace_ = 0;          ///< Steps in which a text that resumed in its loop may leave it.
  int resumes_ = 0;
  bool has_resumed_ = false;  ///< In the thinking or the text that it is now in.
};

/// Cuts a text into pieces of about a token, at which a reply may resume.
std::vector<std::string_view> pieces_of(std::string_view text);

}  // namespace tauloop::server
