#pragma once

#include <tauloop/core/component.hpp>
#include <tauloop/filters/token_name.hpp>

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::internal {

/// Texts and lists of ids that are longer than a token, and the tokens that would complete them.
///
/// A text is matched by its bytes, so it is found however the model splits it, and no tokenizer is
/// needed.
class Phrases {
 public:
  /// `key` names the setting in errors. Each `add` gives the phrase the next number, from 0.
  explicit Phrases(std::string key) : key_(std::move(key)) {}

  void add(const TokenList& ids);

  /// Throws InputError if no tokens of the vocabulary could spell the text.
  void add(const std::string& text, Vocabulary vocabulary);

  /// Throws InputError if a list has an id beyond the vocabulary.
  void check(int vocab_size) const;

  /// Tells one set of phrases from another, for Component::settings.
  const std::vector<double>& settings() const { return settings_; }

  /// Calls `visit` with a phrase's number and the tokens, in order, that would complete it after
  /// `history`. A phrase that the history has begun at several places is visited for each.
  void for_each_completion(
      std::span<const Token> history,
      const std::function<void(std::size_t phrase, std::span<const Token> tokens)>& visit) const;

 private:
  struct Completion {
    std::size_t phrase;
    std::vector<Token> tokens;
  };
  /// By the beginning of a phrase that the history must end in. A list's ids are taken as bytes.
  using Table = std::map<std::string, std::vector<Completion>, std::less<>>;

  std::string key_;
  std::size_t count_ = 0;
  Table texts_;
  Table lists_;
  std::size_t longest_text_ = 0;
  std::size_t longest_list_ = 0;
  Token highest_id_ = 0;
  std::vector<std::string> vocabulary_;
  std::vector<double> settings_;
};

}  // namespace tauloop::internal
