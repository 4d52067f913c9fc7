#include <tauloop/filters/dry.hpp>

#include "phrases.hpp"
#include "repeat_index.hpp"
#include "stage_memory.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/internal/dry_law.hpp>
#include <tauloop/internal/filter_parameters.hpp>
#include <tauloop/internal/lowering.hpp>

#include <algorithm>
#include <climits>
#include <utility>

namespace tauloop {
namespace {

/// From this length on, a longer repeat loses no more: the loss has passed the largest float.
int longest_that_matters(const DryOptions& options) {
  if (options.multiplier == 0 || options.base == 1) return options.allowed_length;
  // A float ends at 2^128, and numerics::exp2 at 2^1000.
  const double doublings = std::min(129 - numerics::log2(options.multiplier), 1001.0);
  return static_cast<int>(std::min<double>(
      INT_MAX, options.allowed_length + 1.0 + doublings / numerics::log2(options.base)));
}

internal::DryLaw law_of(const DryOptions& options) {
  return {options.multiplier, options.base,  options.allowed_length, longest_that_matters(options),
          options.last_n,     options.prompt};
}

}  // namespace

class Dry::Repeats final : public Memory {
 public:
  explicit Repeats(const Dry& dry)
      : dry_(dry),
        law_(law_of(dry.options_)),
        index_(law_.allowed_length, law_.longest, law_.last_n) {}

  void add(const SeenToken& seen) override {
    if (seen.in_prompt && !dry_.options_.prompt) return;
    const bool breaks = dry_.breaks(seen.token) || completes_breaker(seen.token);
    unbroken_.push_back(breaks ? 0 : unbroken() + 1);
    tokens_.push_back(seen.token);
    index_.add(seen.token);
  }

  bool take_back(const SeenToken& seen) override {
    if (seen.in_prompt && !dry_.options_.prompt) return true;
    unbroken_.pop_back();
    tokens_.pop_back();
    index_.take_back(seen.token);
    return true;
  }

  bool needs_only_ids() const override { return dry_.options_.prompt; }

  const internal::DryLaw& law() const { return law_; }
  const internal::RepeatIndex& index() const { return index_; }

  /// How many tokens have come since the last breaker.
  int unbroken() const { return unbroken_.empty() ? 0 : unbroken_.back(); }

 private:
  bool completes_breaker(Token token) const {
    bool completes = false;
    if (!dry_.phrases_) return completes;
    dry_.phrases_->for_each_completion(tokens_, [&](std::size_t /*phrase*/, auto tokens) {
      completes = completes || std::ranges::binary_search(tokens, token);
    });
    return completes;
  }

  const Dry& dry_;
  internal::DryLaw law_;
  internal::RepeatIndex index_;
  std::vector<Token> tokens_;
  std::vector<int> unbroken_;
};

Dry::Dry(DryOptions options) : options_(std::move(options)) {
  namespace parameters = internal::parameters::dry;
  keep_setting(parameters::multiplier, options_.multiplier);
  keep_setting(parameters::base, options_.base);
  keep_setting(parameters::allowed_length, options_.allowed_length);
  keep_setting(parameters::last_n, options_.last_n);
  std::vector<TokenName>& breakers = options_.breakers;
  if (std::ranges::count(breakers, TokenName("")) > 0) throw InputError("a breaker is empty");
  std::ranges::sort(breakers);
  breakers.erase(std::unique(breakers.begin(), breakers.end()), breakers.end());
  if (options_.breaker_lists.empty()) return;
  auto phrases = std::make_shared<internal::Phrases>("dry.breakers");
  for (const TokenList& ids : options_.breaker_lists) phrases->add(ids);
  phrases_ = std::move(phrases);
}

bool Dry::breaks(Token token) const {
  return std::ranges::binary_search(options_.breakers, TokenName(token));
}

std::unique_ptr<Memory> Dry::make_memory() const { return std::make_unique<Repeats>(*this); }

void Dry::find_in(const Memory& memory, std::span<std::int32_t> scratch,
                  const std::function<void(Token, float)>& bias) const {
  const auto& repeats = static_cast<const Repeats&>(memory);
  const auto penalise = [&](Token token, int length) {
    if (!breaks(token)) bias(token, repeats.law().bias(length));
  };
  repeats.index().for_each_follower(repeats.unbroken(), scratch, penalise);
}

void Dry::find(std::span<const Token> history, std::span<std::int32_t> scratch,
               const std::function<void(Token, float)>& bias) const {
  find_in(*internal::memory_of(*this, history, 0), scratch, bias);
}

void Dry::apply(Candidates& candidates) const {
  find_in(*internal::StageMemory<Repeats>(*this, candidates),
          candidates.scratch(static_cast<std::size_t>(candidates.vocab_size())),
          [&](Token token, float amount) {
            candidates.set_logit(token, LogitBias::biased(candidates.logit(token), amount));
          });
}

std::vector<double> Dry::settings() const {
  std::vector<double> all = Stage::settings();
  for (const TokenName& breaker : options_.breakers) all.push_back(std::get<Token>(breaker));
  // States of format 1 have only the settings above, so the later options add nothing by default.
  if (phrases_) all.insert(all.end(), phrases_->settings().begin(), phrases_->settings().end());
  if (!options_.prompt) all.push_back(-3);  // No id is negative, and Phrases uses -1 and -2.
  return all;
}

bool Dry::needs_vocabulary() const {
  return std::ranges::any_of(options_.breakers, [](const TokenName& breaker) {
    return std::holds_alternative<std::string>(breaker);
  });
}

std::shared_ptr<const Stage> Dry::with_vocabulary(Vocabulary vocabulary) const {
  DryOptions options = options_;
  options.breakers.clear();
  std::vector<std::string> longer_texts;
  for (const TokenName& breaker : options_.breakers) {
    const auto* text = std::get_if<std::string>(&breaker);
    const std::size_t before = options.breakers.size();
    if (text == nullptr) options.breakers.push_back(breaker);
    for (std::size_t token = 0; text != nullptr && token < vocabulary.size(); ++token) {
      if (vocabulary[token].find(*text) != std::string::npos)
        options.breakers.emplace_back(static_cast<Token>(token));
    }
    if (text != nullptr && options.breakers.size() == before) longer_texts.push_back(*text);
  }
  if (options.breakers == options_.breakers) return nullptr;
  auto bound = std::make_shared<Dry>(std::move(options));
  if (longer_texts.empty()) return bound;
  internal::Phrases phrases = phrases_ ? *phrases_ : internal::Phrases("dry.breakers");
  for (const std::string& text : longer_texts) phrases.add(text, vocabulary);
  bound->phrases_ = std::make_shared<internal::Phrases>(std::move(phrases));
  return bound;
}

void Dry::check(int vocab_size) const {
  for (const TokenName& breaker : options_.breakers)
    checked_token("dry.breakers", breaker, vocab_size);
  if (phrases_) phrases_->check(vocab_size);
}

void Dry::lower(internal::Lowering& lowering) const {
  if (phrases_) return lowering.refuse("dry.breakers of several tokens");
  std::vector<Token> breakers;
  for (const TokenName& breaker : options_.breakers) breakers.push_back(std::get<Token>(breaker));
  lowering.dry(law_of(options_), breakers);
}

}  // namespace tauloop
