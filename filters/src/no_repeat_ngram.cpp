#include <tauloop/filters/no_repeat_ngram.hpp>

#include "recall.hpp"
#include "repeat_index.hpp"

#include <tauloop/core/error.hpp>

#include <climits>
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
  require_range("size", size, 1, INT_MAX);
  require_range("last_n", last_n, -1, INT_MAX);
}

std::unique_ptr<Memory> NoRepeatNgram::make_memory() const {
  return std::make_unique<SeenNgrams>(size_, last_n_, prompt_);
}

std::vector<double> NoRepeatNgram::settings() const {
  return {static_cast<double>(size_), static_cast<double>(last_n_), prompt_ ? 1.0 : 0.0};
}

void NoRepeatNgram::apply(Candidates& candidates) const {
  const internal::Recalled<SeenNgrams> seen(*this, candidates);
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
