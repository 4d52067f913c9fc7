#include <tauloop/models/stopping.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/models/text.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace tauloop {
namespace {

/// Where `stop` begins in `text`, or would if the text went on; the text's size if it cannot.
std::size_t possible_start(std::string_view text, std::string_view stop) {
  for (std::size_t start = 0; start < text.size(); ++start) {
    if (stop.starts_with(text.substr(start))) return start;
  }
  return text.size();
}

}  // namespace

std::string check_stop_texts(std::span<const std::string> texts, const std::string& what) {
  std::string notice;
  for (const std::string& text : texts) {
    if (text.empty()) throw InputError(what + " is empty, and would end every text at once");
    if (text.size() > max_stop_bytes || texts.size() > max_stop_texts) {
      throw InputError(fmt::format("{} is past the limit of {} texts of {} bytes each", what,
                                   max_stop_texts, max_stop_bytes));
    }
    require_utf8(text, what);
    if (text.find("\\n") == text.npos) continue;
    notice = fmt::format(
        R"(note: {} has a backslash and an n, not a line end; that is "\n" in YAML, in double )"
        R"(quotes, and $'\n' in a shell)",
        what);
  }
  return notice;
}

std::string_view name_of(Finish finish) {
  constexpr std::array names{"length", "end_of_text", "stop", "loop"};
  return names.at(static_cast<std::size_t>(finish));
}

std::string StopWatcher::add(const Step& step, std::string_view text) {
  if (ended()) return "";
  if (rules_->end_of_text == EndOfText::stop && std::ranges::count(end_of_text_, step.token) > 0) {
    finish_ = Finish::end_of_text;
    return flush();
  }
  held_ += text;
  std::size_t found = held_.npos;
  std::size_t safe = held_.size();
  for (const std::string& stop : rules_->texts) {
    found = std::min(found, held_.find(stop));
    safe = std::min(safe, possible_start(held_, stop));
  }
  if (found != held_.npos) {
    finish_ = Finish::stop;
    return flush().substr(0, found);
  }
  if (step.should_stop) {
    finish_ = Finish::loop;
    return flush();
  }
  std::string shown = held_.substr(0, safe);
  held_.erase(0, safe);
  return shown;
}

std::string StopWatcher::flush() { return std::exchange(held_, {}); }

Reply reply_in(const Trace& trace, const StopRules& rules, std::span<const Token> end_of_text) {
  StopWatcher watcher(rules, end_of_text);
  std::string text;
  for (std::size_t i = 0; i < trace.steps.size(); ++i)
    text += watcher.add(trace.steps[i], trace.texts[i]);
  return {text + watcher.flush(), watcher.finish()};
}

}  // namespace tauloop
