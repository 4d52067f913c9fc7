#include "figures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tauloop::server {
namespace {

struct Counter {
  const char* name;
  const char* help;
  std::uint64_t (*of)(const Draft& draft, const Figures& figures);
};

constexpr std::array<Counter, 7> counters{{
    {"replies", "Replies that tauloop sampled or guarded, with each choice as one.",
     [](const Draft&, const Figures&) -> std::uint64_t { return 1; }},
    {"suspected", "Replies that were suspected of looping.",
     [](const Draft&, const Figures& figures) -> std::uint64_t { return figures.suspected; }},
    {"loops", "Replies in which the loop guard's alarm went up.",
     [](const Draft&, const Figures& figures) -> std::uint64_t { return figures.looped; }},
    {"uncured_loops", "Replies that ended in a loop all the same.",
     [](const Draft& draft, const Figures&) -> std::uint64_t { return draft.ends_in_loop(); }},
    {"rewinds", "Times that text was taken back.",
     [](const Draft&, const Figures& figures) { return figures.rewinds; }},
    {"discarded_tokens", "Tokens that were taken back.",
     [](const Draft&, const Figures& figures) { return figures.discarded_tokens; }},
    {"repeated_turns", "Replies that repeated the turn before them.",
     [](const Draft&, const Figures& figures) -> std::uint64_t {
       return figures.repeated_turns > 0;
     }},
}};

}  // namespace

void Figures::add(const Draft& draft) {
  const auto note_flags = [this](const Draft::Step& step) {
    suspected = suspected || step.suspected;
    looped = looped || step.looping;
  };
  tokens += tokens_in(draft.steps());
  for (const Draft::Step& step : draft.steps()) {
    if (!std::isnan(step.surprise.value)) bits = bits.value_or(0) + step.surprise.value;
    note_flags(step);
  }
  for (const Draft::Discard& discard : draft.discards()) {
    ++rewinds;
    discarded_tokens += tokens_in(discard.steps);
    std::ranges::for_each(discard.steps, note_flags);
  }
}

Json Figures::json() const {
  return {{"tokens", tokens},
          {"cross_entropy_bits", bits ? Json(*bits / static_cast<double>(tokens)) : Json()},
          {"suspected", suspected},
          {"looped", looped},
          {"rewinds", rewinds},
          {"discarded_tokens", discarded_tokens},
          {"repeated_turns", repeated_turns}};
}

void Metrics::count(const Draft& draft, int repeated_turns) {
  Figures figures{.repeated_turns = repeated_turns};
  figures.add(draft);
  for (std::size_t i = 0; i < counters.size(); ++i) counts_[i] += counters[i].of(draft, figures);
}

std::string Metrics::text() const {
  std::string text;
  for (std::size_t i = 0; i < counters.size(); ++i) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} counter\n{0} {2}\n",
                        fmt::format("tauloop:{}_total", counters[i].name), counters[i].help,
                        counts_[i].load());
  }
  return text;
}

}  // namespace tauloop::server
