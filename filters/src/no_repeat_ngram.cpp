#include <tauloop/filters/no_repeat_ngram.hpp>

#include "repeat_index.hpp"
#include "stage_memory.hpp"

#include <tauloop/internal/filter_parameters.hpp>

#include <cmath>

namespace tauloop {
namespace {

struct SeenNgrams final : Memory {
  SeenNgrams(int size, int last_n, bool with_prompt)
      : index(size - 1, size - 1, last_n), prompt(with_prompt) {}

  void add(const SeenToken& seen) override {
    if (prompt || !seen.in_prompt) index.add(seen.token);
  }
  bool take_back(const SeenToken& seen) override {
    if (prompt || !seen.in_prompt) index.take_back(seen.token);
    return true;
  }
  bool needs_only_ids() const override { return prompt; }

  internal::RepeatIndex index;
  bool prompt;
};

}  // namespace

NoRepeatNgram::NoRepeatNgram(int size, int last_n, bool prompt)
    : size_(size), last_n_(last_n), prompt_(prompt) {
  keep_setting(internal::parameters::no_repeat_ngram::size, size);
  keep_setting(internal::parameters::no_repeat_ngram::last_n, last_n);
  keep_unchecked_setting(prompt ? 1 : 0);
}

std::unique_ptr<Memory> NoRepeatNgram::make_memory() const {
  return std::make_unique<SeenNgrams>(size_, last_n_, prompt_);
}

void NoRepeatNgram::apply(Candidates& candidates) const {
  const internal::StageMemory<SeenNgrams> seen(*this, candidates);
  const auto scratch = candidates.scratch(static_cast<std::size_t>(candidates.vocab_size()));
  int banned = 0;
  seen->index.for_each_follower(size_, scratch, [&](Token token, int /*length*/) {
    banned += candidates.logit(token) > -INFINITY ? 1 : 0;
  });
  if (banned == 0 || banned == candidates.survivor_count()) return;
  seen->index.for_each_follower(
      size_, scratch, [&](Token token, int /*length*/) { candidates.set_logit(token, -INFINITY); });
}

}  // namespace tauloop
