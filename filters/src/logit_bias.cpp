#include <tauloop/filters/logit_bias.hpp>

#include "phrases.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/lowering.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace tauloop {

namespace {

double checked_bias(double bias) {
  return bias == -INFINITY ? bias
                           : require_range("a bias other than -inf", bias, -FLT_MAX, FLT_MAX);
}

}  // namespace

LogitBias::LogitBias(Biases biases, const ListBiases& lists) : biases_(std::move(biases)) {
  for (const auto& [name, bias] : biases_) checked_bias(bias);
  internal::Phrases phrases("logit_bias");
  for (const auto& [ids, bias] : lists) {
    phrases.add(ids);
    phrase_biases_.push_back(checked_bias(bias));
  }
  if (!lists.empty()) phrases_ = std::make_shared<internal::Phrases>(std::move(phrases));
  std::ranges::sort(biases_);
  const auto twice = std::ranges::adjacent_find(biases_, {}, &Biases::value_type::first);
  if (twice == biases_.end()) return;
  const auto* text = std::get_if<std::string>(&twice->first);
  throw InputError("the token " +
                   (text != nullptr ? *text : std::to_string(std::get<Token>(twice->first))) +
                   " has two biases; keep one");
}

void LogitBias::apply(Candidates& candidates) const {
  for (const auto& [name, bias] : biases_) {
    const Token token = std::get<Token>(name);
    candidates.set_logit(token, biased(candidates.logit(token), static_cast<float>(bias)));
  }
  if (phrases_) apply_to_phrases(candidates);
}

void LogitBias::apply_to_phrases(Candidates& candidates) const {
  // One token can complete a phrase in two ways, as "aa" does "aaa", but gets its bias once.
  std::vector<std::pair<std::size_t, Token>> completions;
  phrases_->for_each_completion(candidates.history(), [&](std::size_t phrase, auto tokens) {
    for (const Token token : tokens) completions.emplace_back(phrase, token);
  });
  std::ranges::sort(completions);
  completions.erase(std::unique(completions.begin(), completions.end()), completions.end());
  for (const auto& [phrase, token] : completions) {
    const auto bias = static_cast<float>(phrase_biases_[phrase]);
    candidates.set_logit(token, biased(candidates.logit(token), bias));
  }
}

std::vector<double> LogitBias::settings() const {
  std::vector<double> all;
  for (const auto& [name, bias] : biases_)
    all.insert(all.end(), {static_cast<double>(std::get<Token>(name)), bias});
  if (phrases_) all.insert(all.end(), phrases_->settings().begin(), phrases_->settings().end());
  all.insert(all.end(), phrase_biases_.begin(), phrase_biases_.end());
  return all;
}

bool LogitBias::needs_vocabulary() const {
  return std::ranges::any_of(
      biases_, [](const auto& bias) { return std::holds_alternative<std::string>(bias.first); });
}

std::shared_ptr<const Stage> LogitBias::with_vocabulary(Vocabulary vocabulary) const {
  Biases bound;
  std::map<std::string_view, std::pair<double, bool>> by_text;
  for (const auto& [name, bias] : biases_) {
    if (const auto* text = std::get_if<std::string>(&name)) {
      by_text[*text] = {bias, false};
    } else {
      bound.emplace_back(name, bias);
    }
  }
  if (by_text.empty()) return nullptr;
  for (std::size_t token = 0; token < vocabulary.size(); ++token) {
    const auto found = by_text.find(vocabulary[token]);
    if (found == by_text.end()) continue;
    bound.emplace_back(static_cast<Token>(token), found->second.first);
    found->second.second = true;
  }
  auto stage = std::make_shared<LogitBias>(std::move(bound));
  stage->phrase_biases_ = phrase_biases_;
  internal::Phrases phrases = phrases_ ? *phrases_ : internal::Phrases("logit_bias");
  for (const auto& [text, entry] : by_text) {
    const auto [bias, is_one_token] = entry;
    if (is_one_token) continue;
    phrases.add(std::string(text), vocabulary);
    stage->phrase_biases_.push_back(bias);
  }
  if (!stage->phrase_biases_.empty())
    stage->phrases_ = std::make_shared<internal::Phrases>(std::move(phrases));
  return stage;
}

void LogitBias::check(int vocab_size) const {
  for (const auto& [token, bias] : biases_) checked_token(name(), token, vocab_size);
  if (phrases_) phrases_->check(vocab_size);
}

void LogitBias::lower(internal::Lowering& lowering) const {
  if (phrases_) return lowering.refuse("biases of several tokens in logit_bias");
  std::vector<internal::Bias> biases;
  for (const auto& [name, bias] : biases_)
    biases.push_back({std::get<Token>(name), static_cast<float>(bias)});
  lowering.logit_bias(biases);
}

}  // namespace tauloop
