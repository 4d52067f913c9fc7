#include <tauloop/filters/loop_guard.hpp>

#include "stage_memory.hpp"

#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/internal/filter_parameters.hpp>
#include <tauloop/internal/loop_law.hpp>
#include <tauloop/internal/lowering.hpp>

#include <algorithm>
#include <utility>

namespace tauloop {
namespace {

namespace loops = internal::loops;

/// Counts how often the text's last n-gram has come within the window.
class NgramCounter {
 public:
  explicit NgramCounter(std::size_t size) : size_(size) {}

  /// `text` has one token more than before. Counting stops at `enough`.
  int add(std::span<const Token> text, int enough) {
    if (text.size() < size_) return 0;
    if (latest_.empty()) latest_.assign(2 * std::size_t{loops::window}, -1);
    const auto start = static_cast<int>(text.size() - size_);
    earlier_.push_back(std::exchange(latest_[hash_of(text.last(size_))], start));
    int count = 0;
    for (int other = earlier_.back(); other >= std::max(0, start - loops::window) && count < enough;
         other = earlier_[static_cast<std::size_t>(other)]) {
      if (std::ranges::equal(text.subspan(static_cast<std::size_t>(other), size_),
                             text.last(size_)))
        ++count;
    }
    return count;
  }

  /// `text` still has the token that is taken back.
  void take_back(std::span<const Token> text) {
    if (text.size() < size_) return;
    latest_[hash_of(text.last(size_))] = earlier_.back();
    earlier_.pop_back();
  }

 private:
  std::size_t hash_of(std::span<const Token> gram) const {
    std::uint64_t hash = 0;  // Fibonacci hashing: the factor is 2^64 over the golden ratio.
    for (const Token token : gram)
      hash = (hash + static_cast<unsigned>(token)) * 0x9E3779B97F4A7C15;
    return (hash >> 40) & (latest_.size() - 1);
  }

  std::size_t size_;
  std::vector<int> latest_;   ///< For each hash, where its last n-gram starts.
  std::vector<int> earlier_;  ///< For each start, the one before it with the same hash.
};

/// The text since the last prompt, and the law's state after each of its tokens.
class LoopWatch final : public Memory {
 public:
  explicit LoopWatch(loops::Law law) : law_(law) {}

  void add(const SeenToken& seen) override {
    if (seen.in_prompt) {
      if (!text_.empty()) *this = LoopWatch(law_);
      return;
    }
    loops::Observation observed{.same_as_last = !text_.empty() && text_.back() == seen.token,
                                .forced = seen.forced};
    for (const Token token : std::span(text_).last(std::min<std::size_t>(2, text_.size())))
      observed.context = observed.context << 32 | static_cast<unsigned>(token);
    text_.push_back(seen.token);
    observed.repeats = short_grams_.add(text_, 1) == 1;
    observed.third_time = long_grams_.add(text_, 2) == 2;
    states_.push_back(law_.next(state(), observed));
  }

  bool take_back(const SeenToken& seen) override {
    if (seen.in_prompt) return false;  // The text before it has been forgotten.
    short_grams_.take_back(text_);
    long_grams_.take_back(text_);
    text_.pop_back();
    states_.pop_back();
    return true;
  }

  const loops::State& state() const { return states_.back(); }
  std::span<const Token> text() const { return text_; }

 private:
  loops::Law law_;
  std::vector<Token> text_;
  NgramCounter short_grams_{loops::short_gram};
  NgramCounter long_grams_{loops::long_gram};
  std::vector<loops::State> states_{1};
};

/// Lowers each token that would complete a 3-gram which has come within the window, once.
void steer(Candidates& candidates, std::span<const Token> text, float pressure) {
  static_assert(loops::short_gram == 3);
  const auto recent = text.last(std::min<std::size_t>(text.size(), loops::window + 2));
  const auto each_follower = [recent](const auto& use) {
    const std::size_t last = recent.size() - 1;
    for (std::size_t i = 2; i < recent.size(); ++i) {
      if (recent[i - 1] == recent[last] && recent[i - 2] == recent[last - 1]) use(recent[i]);
    }
  };
  std::int32_t* lowered =
      candidates.scratch(static_cast<std::size_t>(candidates.vocab_size())).data();
  each_follower([&](Token token) { lowered[token] = 0; });
  each_follower([&](Token token) {
    if (std::exchange(lowered[token], 1) == 0)
      candidates.set_logit(token, LogitBias::biased(candidates.logit(token), -pressure));
  });
}

}  // namespace

LoopGuard::LoopGuard(const LoopGuardOptions& options) : options_(options) {
  keep_unchecked_setting(static_cast<double>(options.action));
  keep_setting(internal::parameters::loop_guard::patience, options.patience);
  keep_unchecked_setting(options.strict ? 1 : 0);
}

std::unique_ptr<Memory> LoopGuard::make_memory() const {
  return std::make_unique<LoopWatch>(
      loops::Law{static_cast<double>(options_.patience), options_.strict});
}

void LoopGuard::apply(Candidates& candidates) const {
  using Action = LoopGuardOptions::Action;
  const internal::StageMemory<LoopWatch> watch(*this, candidates);
  if (!watch->state().alarm) return;
  candidates.report_loop(options_.action == Action::stop);
  if (options_.action == Action::steer)
    steer(candidates, watch->text(), static_cast<float>(watch->state().pressure));
}

void LoopGuard::lower(internal::Lowering& lowering) const {
  const auto& watch = static_cast<const LoopWatch&>(*lowering.memory());
  lowering.loop_guard(options_, watch.state(), watch.text().size());
}

}  // namespace tauloop
