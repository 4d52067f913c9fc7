#include <tauloop/internal/moving_target.hpp>

#include <tauloop/core/error.hpp>

#include <algorithm>
#include <cfloat>
#include <utility>

namespace tauloop::internal {
namespace {

using Ids = std::vector<Token>;

std::size_t size_of(const Marker& marker) {
  return std::visit([](const auto& symbols) { return symbols.size(); }, marker);
}

bool has_text(const Section& section) {
  return std::holds_alternative<std::string>(section.begin) ||
         std::holds_alternative<std::string>(section.end);
}

void check_schedule(const Targets& targets) {
  const auto& points = targets.schedule;
  for (const SchedulePoint& point : points)
    require_range("a tau of the schedule", point.tau, 0, 1e6);
  if (std::ranges::adjacent_find(points, std::greater_equal(), &SchedulePoint::at) != points.end())
    throw InputError("each point of the schedule must be at a later token than the one before");
  if (targets.automatic && !points.empty() && points[0].at > 0)
    throw InputError("a schedule cannot set out from 'tau: auto'; give it a point at 0");
}

void check_sections(const std::vector<Section>& sections) {
  require_range("the number of sections", static_cast<double>(sections.size()), 0, max_sections);
  for (const Section& section : sections) {
    for (const Marker* marker : {&section.begin, &section.end})
      require_range("a marker's length", static_cast<double>(size_of(*marker)), 1, max_marker_size);
    require_range("a section's tau", section.tau.value_or(0), 0, DBL_MAX);
    if (std::ranges::count(sections, section.begin, &Section::begin) > 1)
      throw InputError("two sections begin with the same marker");
  }
}

/// The text ended in the first `matched` symbols of `marker`. How many does it end in after `next`?
template <class Symbols>
std::size_t matched_after(const Symbols& marker, std::size_t matched,
                          typename Symbols::value_type next) {
  const std::span seen = std::span(marker).first(std::min(matched, marker.size() - 1));
  for (std::size_t kept = seen.size() + 1; kept-- > 0;) {
    if (marker[kept] == next && std::ranges::equal(seen.last(kept), seen.first(kept)))
      return kept + 1;
  }
  return 0;
}

void enter(SequenceState& state, int section) {
  TargetState& target = state.target;
  target.waiting[target.section] = state.control;
  state.control = target.waiting[section];
  target.section = section;
  std::ranges::fill(target.matched, 0);
}

}  // namespace

MovingTarget::MovingTarget(Targets targets, std::shared_ptr<const Controller> controller)
    : targets_(std::move(targets)), controller_(std::move(controller)) {
  if (!controller_ || !controller_->has_tau())
    throw InputError("tau cannot move: no controller here has one");
  check_schedule(targets_);
  check_sections(targets_.sections);
  auto& points = targets_.schedule;
  if (points.empty()) return;
  targets_.automatic = false;
  if (points[0].at > 0) points.insert(points.begin(), {0, controller_->start().tau});
}

MovingTarget MovingTarget::with_vocabulary(Vocabulary vocabulary,
                                           std::shared_ptr<const Controller> controller) const {
  MovingTarget copy(targets_, std::move(controller));
  if (std::ranges::any_of(targets_.sections, has_text))
    copy.vocabulary_.assign(vocabulary.begin(), vocabulary.end());
  return copy;
}

void MovingTarget::check(int vocab_size) const {
  for (const Section& section : targets_.sections) {
    for (const Marker* marker : {&section.begin, &section.end}) {
      if (const Ids* ids = std::get_if<Ids>(marker)) {
        for (const Token id : *ids) require_range("a token of sections", id, 0, vocab_size - 1);
      } else if (vocabulary_.empty()) {
        throw InputError("sections names a marker by its text, '" + std::get<std::string>(*marker) +
                         "', but the vocabulary's text is not known here; give ids");
      }
    }
  }
}

std::vector<double> MovingTarget::settings() const {
  std::vector<double> all{targets_.automatic ? 1.0 : 0.0,
                          static_cast<double>(targets_.schedule.size())};
  for (const auto& [at, tau] : targets_.schedule)
    all.insert(all.end(), {static_cast<double>(at), tau});
  for (const Section& section : targets_.sections) {
    all.push_back(section.tau.value_or(-1));
    for (const Marker* marker : {&section.begin, &section.end}) {
      all.insert(all.end(),
                 {static_cast<double>(marker->index()), static_cast<double>(size_of(*marker))});
      if (const Ids* ids = std::get_if<Ids>(marker)) {
        all.insert(all.end(), ids->begin(), ids->end());
        continue;
      }
      for (const char byte : std::get<std::string>(*marker))
        all.push_back(static_cast<unsigned char>(byte));
    }
  }
  return all;
}

void MovingTarget::start(SequenceState& state) const {
  TargetState& target = state.target;
  if (targets_.automatic) target.to_measure[0] = tokens_to_measure;
  if (!targets_.schedule.empty()) state.control = controller_->start_at(scheduled_tau(0));
  for (std::size_t i = 0; i < targets_.sections.size(); ++i) {
    const std::optional<double> tau = targets_.sections[i].tau;
    target.waiting[i + 1] = tau ? controller_->start_at(*tau) : controller_->start();
    target.to_measure[i + 1] = tau ? 0 : tokens_to_measure;
  }
}

/// Until the measuring is over, `control.tau` holds the mean so far.
void MovingTarget::measure(SequenceState& state, const SeenToken& token) const {
  if (token.forced) return;
  std::uint8_t& left = state.target.to_measure[state.target.section];
  const int count = tokens_to_measure - --left;
  // A token that the host forced may be all but impossible, and must not become the target.
  constexpr double most_bits = 32;
  const double bits = std::min(token.feedback_bits, most_bits);
  double& mean = state.control.tau;
  mean = count == 1 ? bits : mean + (bits - mean) / count;
  if (left == 0) state.control = controller_->take_over_at(mean);
}

/// Gives one id, or one byte, to the markers of that kind that count here. Returns whether it
/// completed one.
template <class Symbols>
bool MovingTarget::follow_markers(SequenceState& state, typename Symbols::value_type symbol) const {
  const int inside = state.target.section;
  for (int number = 1; number <= std::ssize(targets_.sections); ++number) {
    if (inside != 0 && inside != number) continue;
    const Section& section = targets_.sections[static_cast<std::size_t>(number - 1)];
    const auto* marker = std::get_if<Symbols>(inside == 0 ? &section.begin : &section.end);
    if (marker == nullptr) continue;
    std::uint8_t& matched = state.target.matched[number - 1];
    matched = static_cast<std::uint8_t>(matched_after(*marker, matched, symbol));
    if (matched < marker->size()) continue;
    enter(state, inside == 0 ? number : 0);
    return true;
  }
  return false;
}

void MovingTarget::advance(SequenceState& state, Token token) const {
  const auto id = static_cast<std::size_t>(token);
  if (!follow_markers<Ids>(state, token) && id < vocabulary_.size()) {
    for (const char byte : vocabulary_[id]) follow_markers<std::string>(state, byte);
  }
  if (!targets_.schedule.empty() && state.target.section == 0 && !state.target.set_by_hand)
    controller_->move_tau(state.control, scheduled_tau(state.step));
}

double MovingTarget::scheduled_tau(std::uint64_t step) const {
  const auto& points = targets_.schedule;
  const auto next = std::ranges::upper_bound(points, step, {}, &SchedulePoint::at);
  const SchedulePoint& last = *std::prev(next);
  if (next == points.end()) return last.tau;
  const double share =
      static_cast<double>(step - last.at) / static_cast<double>(next->at - last.at);
  return last.tau + share * (next->tau - last.tau);
}

}  // namespace tauloop::internal
