#pragma once

// What ends a text before its length limit, and what of it a reader then sees.

#include <tauloop/models/trace.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

inline constexpr std::size_t max_stop_texts = 64;
inline constexpr std::size_t max_stop_bytes = 1024;  ///< Of each.

/// Stored results are named by these numbers.
enum class EndOfText : std::uint8_t { go_on, stop, ban };

/// In the order of the values.
inline const std::vector<std::string> end_of_text_names{"continue", "stop", "ban"};

struct StopRules {
  EndOfText end_of_text = EndOfText::go_on;
  std::vector<std::string> texts = {};

  bool can_end_early() const { return end_of_text == EndOfText::stop || !texts.empty(); }
};

/// Throws an InputError that begins with `what` if a stop text is empty, not UTF-8 or past a limit.
/// Returns a note if one holds a backslash and an n, where a line end was probably meant.
std::string check_stop_texts(std::span<const std::string> texts, const std::string& what);

/// `stop` is a stop text, and `loop` the loop guard.
enum class Finish : std::uint8_t { length, end_of_text, stop, loop };

std::string_view name_of(Finish finish);

/// Follows a text token by token until a rule ends it. It borrows its arguments.
class StopWatcher {
 public:
  StopWatcher(const StopRules& rules, std::span<const Token> end_of_text)
      : rules_(&rules), end_of_text_(end_of_text) {}

  /// Returns what may be shown now. Characters that could begin a stop text are held back, and
  /// neither a stop text nor the end-of-text token that ends the text is ever returned.
  std::string add(const Step& step, std::string_view text);

  /// What is still held back when the text reaches its length limit.
  std::string flush();

  bool ended() const { return finish_ != Finish::length; }
  Finish finish() const { return finish_; }

 private:
  const StopRules* rules_;
  std::span<const Token> end_of_text_;
  std::string held_;
  Finish finish_ = Finish::length;
};

/// A finished text as its reader sees it, and why it ended.
struct Reply {
  std::string text;
  Finish finish = Finish::length;
};

Reply reply_in(const Trace& trace, const StopRules& rules, std::span<const Token> end_of_text);

}  // namespace tauloop
