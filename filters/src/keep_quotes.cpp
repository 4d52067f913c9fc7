#include <tauloop/filters/keep_quotes.hpp>

#include "stage_memory.hpp"

#include <tauloop/internal/lowering.hpp>

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace tauloop {
namespace {

/// For each 3-gram, how often it has ended in the prompt, minus how often in the generated text.
/// One with a positive count has not been quoted yet.
class Unquoted final : public Memory {
 public:
  void add(const SeenToken& seen) override {
    count(seen, 1);
    tokens_.push_back({seen.token, seen.in_prompt});
  }

  bool take_back(const SeenToken& seen) override {
    tokens_.pop_back();
    count(seen, -1);
    return true;
  }

  bool goes_on_quoting(Token next) const {
    if (tokens_.size() < 2 || tokens_.back().in_prompt || tokens_[tokens_.size() - 2].in_prompt)
      return std::ranges::count(tokens_, Entry{next, true}) > 0;
    const auto found = counts_.find(gram_ending_in(next));
    return found != counts_.end() && found->second > 0;
  }

 private:
  struct Entry {
    Token token;
    bool in_prompt;

    bool operator==(const Entry&) const = default;
  };

  void count(const SeenToken& seen, int by) {
    if (tokens_.size() >= 2) counts_[gram_ending_in(seen.token)] += seen.in_prompt ? by : -by;
  }

  std::uint64_t gram_ending_in(Token last) const {
    static_assert(max_vocab_size <= 1 << 21, "three ids fit in 64 bits");
    std::uint64_t gram = 0;
    for (const Token token : {tokens_[tokens_.size() - 2].token, tokens_.back().token, last})
      gram = gram << 21 | static_cast<unsigned>(token);
    return gram;
  }

  std::vector<Entry> tokens_;
  std::unordered_map<std::uint64_t, int> counts_;
};

}  // namespace

std::unique_ptr<Memory> KeepQuotes::make_memory() const { return std::make_unique<Unquoted>(); }

void KeepQuotes::apply(Candidates& candidates) const {
  const internal::StageMemory<Unquoted> unquoted(*this, candidates);
  if (unquoted->goes_on_quoting(candidates.survivors(DBL_MAX)[0].token))
    candidates.cut(Cut::first(1));
}

void KeepQuotes::lower(internal::Lowering& lowering) const { lowering.keep_quotes(); }

}  // namespace tauloop
