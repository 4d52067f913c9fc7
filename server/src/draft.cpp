#include "draft.hpp"

#include <tauloop/io/strings.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

namespace tauloop::server {
namespace {

/// The bytes of `text`, which holds all that the model wrote, in which a repeat lies.
std::optional<std::pair<std::size_t, std::size_t>> bytes_of(const Repeat& repeat, const Turn& reply,
                                                            const std::string& text) {
  const std::string_view thinking = internal::trimmed(reply.thinking);
  const std::string_view said = internal::trimmed(reply.text);
  std::size_t start = text.find(thinking);
  if (start == text.npos) return std::nullopt;
  start += thinking.size();
  const std::size_t said_at = text.find(said, start);
  if (repeat.call == Repeat::whole_text) return std::pair(said_at, text.size());
  if (said_at != text.npos) start = said_at + said.size();
  // The first call begins right there, so the model may also choose to make none.
  std::size_t name = start;
  for (std::size_t call = 0; call < reply.calls.size() && name != text.npos; ++call) {
    name = text.find(reply.calls[call].name, call == 0 ? name : name + 1);
    if (call > repeat.call) return std::pair(start, name);
    if (call > 0) start = name;
  }
  return std::pair(start, text.size());
}

bool has_a_word(const Bytes& bytes) {
  return std::ranges::any_of(bytes,
                             [](unsigned char c) { return c > 127 || std::isalnum(c) != 0; });
}

}  // namespace

std::string text_of(const std::vector<Draft::Step>& steps) {
  std::string text;
  for (const Draft::Step& step : steps) text.append(step.piece.begin(), step.piece.end());
  return text;
}

std::uint64_t tokens_in(const std::vector<Draft::Step>& steps) {
  double tokens = 0;
  for (const Draft::Step& step : steps) tokens += step.tokens;
  return static_cast<std::uint64_t>(std::llround(tokens));
}

std::deque<Draft> Drafts::copy() {
  const auto held = lock();
  return all;
}

Draft::Draft(StartReport start) : start_(std::move(start)) {
  static std::atomic<std::uint64_t> drafts_made = 0;
  number_ = ++drafts_made;
}

std::string Draft::text() const { return text_of(steps_); }

void Draft::add(Step step) {
  if (has_rewound_) return;
  keep_only(step.step);
  settled_ = std::max(settled_, step.settled);
  const Step& last = steps_.emplace_back(std::move(step));
  if (last.rewind == 0) return;
  std::vector<std::int32_t> then = last.then;
  take_back(steps_.size() - std::min(steps_.size(), last.rewind), true, false);
  forced_ = std::move(then);
}

void Draft::take_back(std::size_t place, bool is_loop, bool is_repeat) {
  for (Discard& earlier : discards_) {
    if (earlier.place <= place) continue;
    earlier.place = place;
    earlier.is_repeat = false;  // Its ban was for another place.
  }
  discards_.push_back({place,
                       {steps_.begin() + static_cast<std::ptrdiff_t>(place), steps_.end()},
                       is_loop,
                       is_repeat});
  steps_.resize(place);
  if (settled_ > 0) settled_ = place;  // A stream may now send all that is kept.
  forced_.clear();
  has_rewound_ = true;
}

void Draft::take_back_the_rest() {
  for (Discard& discard : discards_) discard.place = 0;
  std::vector<Step>& discarded = discards_.back().steps;
  discarded.insert(discarded.begin(), steps_.begin(), steps_.end());
  steps_.clear();
  settled_ = 0;
}

void Draft::keep_only(std::size_t steps) { steps_.resize(std::min(steps, steps_.size())); }

void Draft::weigh(std::uint64_t time, double tokens) {
  const auto weigh_all = [&](std::vector<Step>& steps) {
    for (auto step = steps.rbegin(); step != steps.rend() && step->time > time; ++step)
      step->tokens = tokens;
  };
  weigh_all(steps_);
  for (Discard& discard : discards_) weigh_all(discard.steps);
}

void Draft::count_as(std::uint64_t tokens) {
  for (Step& step : steps_)
    step.tokens = static_cast<double>(tokens) / static_cast<double>(steps_.size());
}

/// A suspicion outlasts its loop by a sentence or so. So most of the last tokens must also end a
/// 3-gram that has come before.
bool Draft::ends_in_loop() const {
  if (is_cut_ || steps_.empty()) return is_cut_;
  if (steps_.back().is_stopped) return true;
  if (!steps_.back().is_steered) return false;
  constexpr std::size_t last_tokens = 24;
  std::set<std::array<std::int32_t, 3>> seen;
  std::size_t repeated = 0;
  for (std::size_t place = 2; place < steps_.size(); ++place) {
    const bool is_new =
        seen.insert({steps_[place - 2].token, steps_[place - 1].token, steps_[place].token}).second;
    if (!is_new && place + last_tokens >= steps_.size()) ++repeated;
  }
  return 2 * repeated > last_tokens;
}

bool Draft::is_settled(std::uint64_t time) const {
  return settled_ >= steps_.size() || steps_[settled_].time > time;
}

/// A text goes back whole, as a loop does. But a different call shares most of its tokens with the
/// old one, so nothing must push against those. There only one token is banned: the one that the
/// model was least sure of.
bool Draft::take_back_repeat(const Turn& reply, const Repeat& repeat, bool may_steer) {
  constexpr std::size_t most_tries = 4;
  const auto range = bytes_of(repeat, reply, text());
  if (!range || discards_.size() >= most_tries) return false;
  const bool is_text = repeat.call == Repeat::whole_text;
  const auto was_tried = [&](std::size_t place) {
    return std::ranges::any_of(discards_, [&](const Discard& each) { return each.place == place; });
  };
  std::optional<std::size_t> best;
  std::size_t end = 0;
  for (std::size_t place = 0; place < steps_.size() && end < range->second; ++place) {
    end += steps_[place].piece.size();
    if (end <= range->first || !has_a_word(steps_[place].piece)) continue;
    if (is_text) {
      best = place;
      break;
    }
    if (!was_tried(place) && (!best || steps_[place].surprise.value > steps_[*best].surprise.value))
      best = place;
  }
  if (best) take_back(*best, is_text && may_steer, true);
  return best.has_value();
}

Script Draft::script_for_next() {
  begin_attempt();
  Script script;
  script.reported = steps_.size();
  script.settled = settled_;
  for (const Step& step : steps_) {
    if (step.first_draw != step.token) script.refused[script.tokens.size()] = step.first_draw;
    script.tokens.push_back(step.token);
  }
  if (!forced_.empty() && steps_.size() < discards_.back().place + forced_.size()) {
    script.tokens.resize(discards_.back().place);
    script.tokens.insert(script.tokens.end(), forced_.begin(), forced_.end());
  }
  for (const Discard& discard : discards_) {
    Script::Discard& avoided = script.discards.emplace_back(Script::Discard{discard.place});
    for (const Step& step : discard.steps) {
      if (discard.is_loop) avoided.loop.push_back(step.token);
      if (discard.is_repeat)
        avoided.banned.insert(avoided.banned.end(), step.piece.begin(), step.piece.end());
    }
  }
  return script;
}

}  // namespace tauloop::server
