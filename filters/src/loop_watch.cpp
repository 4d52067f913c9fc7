#include <tauloop/internal/loop_watch.hpp>

#include <algorithm>

namespace tauloop::internal {

void LoopWatch::add_to_prompt(Token token) {
  if (texts_ == nullptr) return detector_.add_prompt(token);
  detector_.add_prompt(text_of(token));
}

/// The next reply may copy from the last one, as from any earlier turn.
void LoopWatch::begin_prompt() {
  detector_.forget_text();
  for (const Token token : text_) add_to_prompt(token);
  text_.clear();
  discarded_.clear();
  prefill_ = rewinds_ = 0;
  discarded_count_ = 0;
  now_ = {};
  marks_held_ = 0;
}

void LoopWatch::add_to_text(Token token) {
  text_.push_back(token);
  // A special token has no text in some hosts, but can still repeat without end.
  if (const std::string_view text = text_of(token); !text.empty()) {
    detector_.add(text);
  } else {
    detector_.add(token);
  }
  if (detector_.is_in_code()) now_.prose_from = length();
}

/// A prefill cannot be taken back. If it ends in a loop, the reply begins as after a rewind.
void LoopWatch::add_prefill(Token token) {
  add_to_text(token);
  prefill_ = length();
  if (detector_.now().verdict == Verdict::loop) return resume();
  now_ = {.alarm = {}, .steering = {}, .offer = {}, .prose_from = now_.prose_from};
}

void LoopWatch::add(const SeenToken& seen) {
  if (seen.in_prompt) {
    if (length() > prefill_ || rewinds_ > 0) begin_prompt();
    if (seen.in_prefill) return add_prefill(seen.token);
    // What stands between the parts of a prefill, such as a user's "Continue", is passed over.
    if (text_.empty()) add_to_prompt(seen.token);
    return;
  }

  const std::size_t slot = text_.size() % most_marks;
  if (slot >= marks_.size()) marks_.resize(slot + 1);
  marks_[slot] = {detector_.mark(), now_};
  marks_held_ = std::min(marks_held_ + 1, most_marks);

  Steering& steering = now_.steering;
  const bool had_alarm = steering.alarm;
  if (steering.is_watching()) {
    const bool repeats = find_repeating([&](Token token) { return token == seen.token; });
    steering.observe(repeats, seen.forced, length() + 1);
  }
  add_to_text(seen.token);
  if (detector_.now().verdict != Verdict::loop) now_.is_leaving_loop = false;
  if (now_.alarm.at == steering.last_alarm) renew_alarm();
  if (now_.alarm.detour.until > 0) follow_detour(steering.alarm && !had_alarm);
  steering.hear(now_.alarm, length());
  if (!steering.alarm && length() >= now_.offer.from) now_.offer = {};

  const bool is_forming = offers_rewinds() && !now_.is_leaving_loop && detector_.is_forming() &&
                          (now_.forming_for > 0 || !detector_.is_excused());
  now_.forming_for = is_forming || now_.offer.from > 0 ? now_.forming_for + 1 : 0;
}

/// An alarm is raised again for as long as the loop goes on, so that the steering takes in what the
/// loop turns into.
void LoopWatch::renew_alarm() {
  const loops::Finding& found = detector_.now();
  const bool is_loop = found.verdict == Verdict::loop;
  if (!is_loop && !detector_.echoes()) return;
  if (is_loop && !now_.steering.alarm) now_.alarm.begin = place_of(found.first_copy);
  now_.alarm.at = length() + Alarm::lag;
  if (is_loop && offers_rewinds() && now_.offer.from == 0 && !now_.is_leaving_loop &&
      !detector_.is_in_table())
    now_.offer = {now_.alarm.at, std::max(prefill_, place_of(detector_.onset()))};
}

bool LoopWatch::may_discard(std::int32_t count) const {
  return rewinds_ < LoopGuardOptions::most_rewinds &&
         discarded_count_ + count <= LoopGuardOptions::most_discarded_tokens;
}

std::int32_t LoopWatch::held() const {
  return may_discard(now_.forming_for) ? now_.forming_for : 0;
}

std::int32_t LoopWatch::rewind() const {
  if (now_.offer.from == 0 || length() < now_.offer.from || held() == 0) return 0;
  const std::int32_t count = length() + 1 - now_.offer.place;
  return may_discard(count) ? count : 0;
}

void LoopWatch::add_discarded(std::span<const Token> tokens) {
  discarded_.insert(discarded_.end(), text_.end() - std::min(length(), Steering::context),
                    text_.end());
  discarded_.insert(discarded_.end(), tokens.begin(), tokens.end());
  ++rewinds_;
  discarded_count_ += std::ssize(tokens);
  marks_held_ = 0;
  resume();
}

/// The steering also keeps the text from repeating the prose before the loop. It must not reach
/// back to any code, since later code may have to repeat that.
void LoopWatch::resume() {
  const bool is_loop = detector_.now().verdict == Verdict::loop;
  std::int32_t begin = now_.prose_from;
  if (is_loop) {
    begin = std::min(
        begin, now_.is_leaving_loop ? now_.alarm.begin : place_of(detector_.now().first_copy));
  }
  now_ = {.alarm = {.at = length(), .begin = begin},
          .steering = Steering::resuming(std::max(1, rewinds_), begin, length()),
          .offer = {},
          .prose_from = now_.prose_from,
          .is_leaving_loop = is_loop,
          .left_code = detector_.is_in_code()};
  if (options_.steers()) now_.alarm.detour = {length(), length() + detour_length()};
  detector_.become_wary();
}

/// Code has to repeat its names, so there a detour is short. A relapse earns a longer one.
std::int32_t LoopWatch::detour_length() const {
  return (now_.left_code ? 64 : 256) * std::max(1, rewinds_);
}

/// A detour from prose ends at the first sign of code. Any starts anew when the text relapses.
void LoopWatch::follow_detour(bool has_relapsed) {
  Detour& detour = now_.alarm.detour;
  const std::int32_t soon = length() + Alarm::lag;
  if (detector_.is_in_code() && !now_.left_code) {
    detour.until = std::min(detour.until, soon);
  } else if ((has_relapsed || detector_.echoes()) &&
             (detour.until >= soon || detour.until <= length())) {
    detour = {detour.until >= soon ? detour.from : soon, soon + detour_length()};
  }
}

bool LoopWatch::take_back(const SeenToken& seen) {
  if (seen.in_prompt || marks_held_ == 0) return false;
  const Mark& mark = marks_[(text_.size() - 1) % most_marks];
  if (!detector_.go_back(mark.detector)) return false;
  now_ = mark.state;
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
