#include "text/text_watch.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <utility>

namespace tauloop::server {

TextWatch::TextWatch(const LoopGuardOptions& options, std::string_view prompt, std::string prefill)
    : options_(options), prefill_(std::move(prefill)), detector_(options.patience, options.strict) {
  detector_.add_prompt(prompt);
  detector_.add(prefill_);
}

void TextWatch::read(Draft::Step& step) {
  const std::string_view piece(reinterpret_cast<const char*>(step.piece.data()), step.piece.size());
  if (step.channel == Delta::Channel::thinking) {
    thinking_ += piece;
  } else if (!thinking_.empty() && std::exchange(has_resumed_, false)) {
    // An answer restates its thinking, which is no relapse.
    detector_.forget_text();
    detector_.add_prompt(thinking_);
  }
  if (step.channel != Delta::Channel::thinking) thinking_.clear();
  detector_.add(piece);
  grace_ = is_in_loop() && grace_ > 0 ? grace_ - 1 : 0;
  const bool is_forming = options_.action == LoopGuardOptions::Action::rewind &&
                          detector_.is_forming() && (forming_for_ > 0 || !detector_.is_excused());
  forming_for_ = is_forming ? forming_for_ + 1 : 0;
  const bool repeats = has_resumed_ && is_forming && detector_.repeats_prose();
  repeating_for_ = repeats ? repeating_for_ + 1 : 0;

  step.token = static_cast<std::int32_t>(std::hash<std::string_view>()(piece));
  step.suspected = detector_.now().verdict != Verdict::sound;
  step.looping = is_in_loop();
  step.is_steered = has_resumed_ && step.suspected;
}

std::size_t TextWatch::held() const {
  return forming_for_ <= LoopGuardOptions::most_discarded_tokens ? forming_for_ : 0;
}

/// Without logits nothing keeps the model from its loop, so it is stopped soon if it goes back. But
/// it may only be finishing a passage that a stream has begun, so each try is given twice as long.
bool TextWatch::has_relapsed() const {
  constexpr std::size_t steps_at_first = 16;
  return has_resumed_ && repeating_for_ >= steps_at_first << (resumes_ - 1);
}

/// Rows with data of their own may be right however many they are, and so are never taken back.
bool TextWatch::has_alarm() const {
  using Action = LoopGuardOptions::Action;
  if (has_relapsed()) return true;
  if (!is_in_loop() || grace_ > 0) return false;
  return options_.action == Action::stop ||
         (options_.action == Action::rewind && !detector_.is_in_table());
}

std::size_t TextWatch::onset(const std::vector<Draft::Step>& steps) const {
  if (has_relapsed()) return steps.size() - repeating_for_;
  std::size_t place = steps.size();
  for (std::uint64_t bytes = detector_.end().bytes - detector_.onset().bytes;
       bytes > 0 && place > 0;) {
    // An answer's first piece is kept, since that is what tells a server that the thinking is over.
    if (place > 1 && steps[place - 1].channel == Delta::Channel::text &&
        steps[place - 2].channel == Delta::Channel::thinking)
      break;
    bytes -= std::min<std::uint64_t>(bytes, steps[--place].piece.size());
  }
  return place;
}

void TextWatch::resume(std::vector<Draft::Step> kept) {
  constexpr std::size_t steps_to_leave = 32;
  detector_.forget_text();
  detector_.add(prefill_);
  thinking_.clear();
  has_resumed_ = false;
  for (Draft::Step& step : kept) read(step);
  detector_.become_wary();
  has_resumed_ = true;
  ++resumes_;
  forming_for_ = repeating_for_ = 0;
  grace_ = is_in_loop() ? steps_to_leave : 0;
}

std::vector<std::string_view> pieces_of(std::string_view text) {
  constexpr std::size_t usual_token = 12;  // In bytes.
  constexpr std::size_t longest_piece = 24;
  if (text.size() <= usual_token && text.find(' ', 1) == text.npos) return {text};
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  for (std::size_t at = 1; at < text.size(); ++at) {
    const auto before = static_cast<unsigned char>(text[at - 1]);
    const auto here = static_cast<unsigned char>(text[at]);
    const bool is_ideograph = here >= 0xE0;
    const bool begins_word = (before > ' ' && (here <= ' ' || is_ideograph)) ||
                             (std::ispunct(before) != 0 && std::isalnum(here) != 0);
    if (!begins_word && (at - start < longest_piece || (here & 0xC0) == 0x80)) continue;
    pieces.push_back(text.substr(start, at - start));
    start = at;
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

}  // namespace tauloop::server
