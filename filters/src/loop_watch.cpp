#include <tauloop/internal/loop_watch.hpp>

#include <algorithm>

namespace tauloop::internal {

void LoopWatch::add_to_prompt(Token token) {
  if (texts_ == nullptr) return detector_.add_prompt(token);
  detector_.add_prompt(text_of(token));
}

void LoopWatch::add(const SeenToken& seen) {
  if (seen.in_prompt) {
    if (!text_.empty()) {  // The next reply may copy from this one, as from any earlier turn.
      detector_.forget_text();
      for (const Token token : text_) add_to_prompt(token);
      text_.clear();
      alarm_ = {};
      steering_ = {};
      marks_held_ = 0;
    }
    return add_to_prompt(seen.token);
  }

  const std::size_t slot = text_.size() % most_marks;
  if (slot == marks_.size()) marks_.emplace_back();
  marks_[slot] = {detector_.mark(), alarm_, steering_};
  marks_held_ = std::min(marks_held_ + 1, most_marks);

  if (steering_.is_watching()) {
    const bool repeats = find_repeating([&](Token token) { return token == seen.token; });
    steering_.observe(repeats, seen.forced, length() + 1);
  }
  text_.push_back(seen.token);
  // A special token has no text in some hosts, but can still repeat without end.
  if (const std::string_view text = text_of(seen.token); !text.empty()) {
    detector_.add(text);
  } else {
    detector_.add(seen.token);
  }
  if (alarm_.at == steering_.last_alarm) renew_alarm();
  steering_.hear(alarm_, length());
}

/// An alarm is raised again for as long as the loop goes on, so that the steering takes in what the
/// loop turns into.
void LoopWatch::renew_alarm() {
  const loops::Finding& found = detector_.now();
  const bool is_loop = found.verdict == Verdict::loop;
  if (!is_loop && !detector_.echoes()) return;
  if (is_loop && !steering_.alarm) alarm_.begin = place_of(found.first_copy);
  alarm_.at = length() + Alarm::lag;
}

bool LoopWatch::take_back(const SeenToken& seen) {
  if (seen.in_prompt || marks_held_ == 0) return false;
  const Mark& mark = marks_[(text_.size() - 1) % most_marks];
  if (!detector_.go_back(mark.detector)) return false;
  alarm_ = mark.alarm;
  steering_ = mark.steering;
  text_.pop_back();
  --marks_held_;
  return true;
}

/// The token that holds this place, or the window's first if that is later.
std::int32_t LoopWatch::place_of(TextOffset offset) const {
  std::int32_t place = length();
  const std::int32_t earliest = std::max(0, place - Steering::window);
  for (std::uint64_t bytes = detector_.end().bytes; bytes > offset.bytes && place > earliest;) {
    const std::size_t size = text_of(text_[static_cast<std::size_t>(--place)]).size();
    bytes -= std::min<std::uint64_t>(bytes, std::max<std::size_t>(size, 1));
  }
  return place;
}

}  // namespace tauloop::internal
