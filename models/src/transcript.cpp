#include <tauloop/models/transcript.hpp>

#include <span>
#include <utility>

namespace tauloop {

void Transcript::add(TraceStep step) {
  step.rewinds = std::exchange(rewinds_, 0);
  step.discarded_tokens = std::exchange(discarded_tokens_, 0);
  append(step);
}

void Transcript::append(const TraceStep& step) {
  trace_.steps.push_back(step);
  trace_.texts.push_back(assembler_.add(model_->text_of(step.token)));
  shown_.push_back(watcher_.add(step, trace_.texts.back()));
}

/// Rewinds are rare, so the kept steps are simply read again.
void Transcript::take_back(std::size_t count) {
  const std::vector<TraceStep> steps = std::move(trace_.steps);
  *this = Transcript(*model_, *rules_);
  for (const TraceStep& step : std::span(steps).first(steps.size() - count)) append(step);
  rewinds_ = 1;
  for (const TraceStep& step : std::span(steps).last(count)) {
    rewinds_ += step.rewinds;
    discarded_tokens_ += 1 + step.discarded_tokens;
  }
}

void Transcript::close() {
  const std::string rest = assembler_.finish();
  trace_.texts.back() += rest;
  if (!ended()) shown_.back() += watcher_.flush() + rest;
}

}  // namespace tauloop
