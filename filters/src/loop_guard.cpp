#include <tauloop/filters/loop_guard.hpp>

#include "stage_memory.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/core/pipeline.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/internal/filter_parameters.hpp>
#include <tauloop/internal/loop_watch.hpp>
#include <tauloop/internal/lowering.hpp>

#include <algorithm>
#include <utility>

namespace tauloop {
namespace {

using internal::Detour;

/// Lowers each token that `find` comes upon, once however often it does.
template <class Find>
void lower_once(Candidates& candidates, float nats, Find find) {
  std::int32_t* lowered =
      candidates.scratch(static_cast<std::size_t>(candidates.vocab_size())).data();
  find([&](Token token) {
    lowered[token] = 0;
    return false;
  });
  find([&](Token token) {
    if (std::exchange(lowered[token], 1) == 0)
      candidates.set_logit(token, LogitBias::biased(candidates.logit(token), -nats));
    return false;
  });
}

void steer(Candidates& candidates, const internal::LoopWatch& watch) {
  lower_once(candidates, static_cast<float>(watch.steering().pressure),
             [&](auto use) { watch.find_repeating(use); });
}

void take_detour(Candidates& candidates, const internal::LoopWatch& watch) {
  const auto recent = static_cast<std::size_t>(std::min(watch.length(), Detour::recent_tokens));
  lower_once(candidates, Detour::recent_penalty,
             [&](auto use) { std::ranges::for_each(watch.text().last(recent), use); });

  const std::uint32_t key = Detour::key(static_cast<std::uint32_t>(candidates.random() * 0x1p32),
                                        static_cast<std::int32_t>(watch.discarded().size()));
  // An edit, even one that changes nothing, makes a row in which all can be edited at once.
  const Candidate first = candidates.survivors(DBL_MAX).front();
  candidates.set_logit(first.token, first.logit);
  Token token = 0;
  for (float& logit : candidates.edited_row({})) logit = Detour::shaken(logit, token++, key);
}

}  // namespace

LoopGuard::LoopGuard(const LoopGuardOptions& options) : options_(options) {
  // Saved states have these numbers. Rewinding and steering differ only in what the host is asked,
  // so a state that one has saved suits both.
  const int if_not_steering = options.action == LoopGuardOptions::Action::stop ? 1 : 2;
  keep_unchecked_setting(options.steers() ? 0 : if_not_steering);
  keep_setting(internal::parameters::loop_guard::patience, options.patience);
  keep_unchecked_setting(options.strict ? 1 : 0);
  if (options.turns < 0 || options.turns == 1)
    throw InputError("loop_guard.turns must be 0, for off, or at least 2");
}

std::shared_ptr<const Stage> LoopGuard::with_vocabulary(Vocabulary vocabulary) const {
  if (vocabulary.empty()) return nullptr;
  auto copy = std::make_shared<LoopGuard>(*this);
  copy->texts_ = internal::TokenTexts::of(vocabulary);
  return copy;
}

std::unique_ptr<Memory> LoopGuard::make_memory() const {
  return std::make_unique<internal::LoopWatch>(options_, texts_.get());
}

void LoopGuard::apply(Candidates& candidates) const {
  using Action = LoopGuardOptions::Action;
  const internal::StageMemory<internal::LoopWatch> watch(*this, candidates);
  if (watch->is_suspected()) candidates.report_suspicion();
  candidates.report_rewind(watch->held(), watch->rewind());
  const bool has_alarm = watch->steering().alarm;
  if (has_alarm || watch->is_on_detour()) candidates.report_loop(options_.action == Action::stop);
  if (has_alarm && options_.steers()) steer(candidates, *watch);
  if (watch->is_on_detour()) take_detour(candidates, *watch);
}

const LoopGuard* find_guard(const Pipeline& pipeline) {
  for (const auto& stage : pipeline.stages()) {
    if (const auto* guard = dynamic_cast<const LoopGuard*>(stage.get())) return guard;
  }
  return nullptr;
}

void LoopGuard::lower(internal::Lowering& lowering) const { lowering.loop_guard(options_); }

}  // namespace tauloop
