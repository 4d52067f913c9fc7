#include <tauloop/filters/loop_guard.hpp>

#include "stage_memory.hpp"

#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/internal/filter_parameters.hpp>
#include <tauloop/internal/loop_watch.hpp>
#include <tauloop/internal/lowering.hpp>

#include <utility>

namespace tauloop {
namespace {

/// Lowers each token that would repeat, once however often the loop has it.
void steer(Candidates& candidates, const internal::LoopWatch& watch) {
  const auto pressure = static_cast<float>(watch.steering().pressure);
  std::int32_t* lowered =
      candidates.scratch(static_cast<std::size_t>(candidates.vocab_size())).data();
  watch.find_repeating([&](Token token) {
    lowered[token] = 0;
    return false;
  });
  watch.find_repeating([&](Token token) {
    if (std::exchange(lowered[token], 1) == 0)
      candidates.set_logit(token, LogitBias::biased(candidates.logit(token), -pressure));
    return false;
  });
}

}  // namespace

LoopGuard::LoopGuard(const LoopGuardOptions& options) : options_(options) {
  keep_unchecked_setting(static_cast<double>(options.action));
  keep_setting(internal::parameters::loop_guard::patience, options.patience);
  keep_unchecked_setting(options.strict ? 1 : 0);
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
  if (!watch->steering().alarm) return;
  candidates.report_loop(options_.action == Action::stop);
  if (options_.action == Action::steer) steer(candidates, *watch);
}

void LoopGuard::lower(internal::Lowering& lowering) const { lowering.loop_guard(options_); }

}  // namespace tauloop
