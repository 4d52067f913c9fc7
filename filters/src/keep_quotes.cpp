#include <tauloop/filters/keep_quotes.hpp>

#include "stage_memory.hpp"

#include <tauloop/internal/lowering.hpp>
#include <tauloop/internal/quotable.hpp>

namespace tauloop {

std::shared_ptr<const Stage> KeepQuotes::with_vocabulary(Vocabulary vocabulary) const {
  if (vocabulary.empty()) return nullptr;
  auto copy = std::make_shared<KeepQuotes>();
  copy->texts_ = internal::TokenTexts::of(vocabulary);
  return copy;
}

std::unique_ptr<Memory> KeepQuotes::make_memory() const {
  return std::make_unique<internal::Quotable>(texts_.get());
}

void KeepQuotes::apply(Candidates& candidates) const {
  const internal::StageMemory<internal::Quotable> quotable(*this, candidates);
  if (quotable->goes_on_quoting(candidates.survivors(DBL_MAX)[0].token))
    candidates.cut(Cut::first(1));
}

void KeepQuotes::lower(internal::Lowering& lowering) const { lowering.keep_quotes(); }

}  // namespace tauloop
