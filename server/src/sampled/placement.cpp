#include "sampled/placement.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

namespace tauloop::server {
namespace {

/// How many of a reply's first bytes a draft accounts for. A reply leaves out control tokens.
std::size_t bytes_in_common(const Draft& draft, std::string_view reply) {
  std::size_t bytes = 0;
  for (const Draft::Step& step : draft.steps()) {
    const std::string piece(step.piece.begin(), step.piece.end());
    if (reply.substr(bytes).starts_with(piece)) bytes += piece.size();
  }
  return bytes;
}

/// How far back from its end a prompt agrees with the one that a draft has reported.
std::size_t last_bytes_in_common(const Draft& draft, const nlohmann::json& prompt) {
  if (!prompt.is_string()) return 0;
  const auto& text = prompt.get_ref<const std::string&>();
  const Bytes& own = draft.start().prompt;
  const auto same = [](char a, unsigned char b) { return a == static_cast<char>(b); };
  return static_cast<std::size_t>(
      std::mismatch(text.rbegin(), text.rend(), own.rbegin(), own.rend(), same).first -
      text.rbegin());
}

}  // namespace

Placement::Placement(const Completion& completion, Drafts& drafts)
    : completion_(completion), drafts_(drafts) {
  const auto is_less = [&](std::size_t a, std::size_t b) {
    return a != b && completion.prompt(a) < completion.prompt(b);
  };
  std::map<std::size_t, std::size_t, decltype(is_less)> known(is_less);
  for (std::size_t number = 0, count = completion.prompts(); number < count; ++number) {
    const auto [entry, is_new] = known.emplace(number, groups_.size());
    if (is_new) groups_.emplace_back();
    groups_[entry->second].push_back(static_cast<int>(number));
    group_of_.push_back(entry->second);
  }
}

void Placement::begin_attempt() {
  places_.clear();
  taken_numbers_.clear();
  taken_drafts_.clear();
}

const std::vector<int>& Placement::equals_of(int given) const {
  const std::size_t prompt = static_cast<std::uint32_t>(given) / completion_.choices();
  return groups_[group_of_[std::min(prompt, group_of_.size() - 1)]];
}

/// The text tells. Among equal texts the prompt does, and then the order.
Draft* Placement::best_draft(int given, const Turn& turn) {
  const nlohmann::json& prompt = completion_.prompt(static_cast<std::size_t>(equals_of(given)[0]));
  Draft* best = nullptr;
  std::tuple<std::size_t, std::size_t, std::ptrdiff_t, bool> best_fit;
  for (Draft& draft : drafts_.all) {
    if (!is_for(draft, given) || taken_drafts_.contains(&draft)) continue;
    const std::tuple fit(bytes_in_common(draft, turn.text), last_bytes_in_common(draft, prompt),
                         -std::ssize(draft.steps()), std::cmp_equal(draft.start().index, given));
    if (best != nullptr && fit <= best_fit) continue;
    best = &draft;
    best_fit = fit;
  }
  return best;
}

Placement::Place Placement::place(int given, const Turn& turn) {
  if (const auto known = places_.find(given); known != places_.end()) return known->second;
  Place place{given, best_draft(given, turn)};
  if (may_move(given)) {
    const auto choices = static_cast<int>(completion_.choices());
    const std::vector<int>& equals = equals_of(given);
    std::size_t copy = place.draft != nullptr ? place.draft->start().copy : 0;
    // It is taken only if a prompt stands both as text and as tokens.
    for (std::size_t tries = 0; tries < equals.size(); ++tries, ++copy) {
      place.number = equals[copy % equals.size()] * choices + given % choices;
      if (taken_numbers_.insert(place.number).second) break;
    }
  }
  taken_drafts_.insert(place.draft);
  return places_[given] = place;
}

}  // namespace tauloop::server
