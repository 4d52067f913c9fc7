#pragma once

#include "llama_abi.hpp"

#include <tauloop/core/logits.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

/// The served model's tokens.
class ModelVocabulary {
 public:
  explicit ModelVocabulary(const llama_vocab* vocabulary) : vocabulary_(vocabulary) {}

  /// Looking them up takes milliseconds, so it is done once. Every handle is for the same model.
  const std::vector<std::string>& texts() const;

  int size() const { return llama_vocab_n_tokens(vocabulary_); }
  const std::string& text_of(Token token) const { return texts()[static_cast<std::size_t>(token)]; }

  /// Whether it is one of the marks that a chat template puts between turns.
  bool is_control(Token token) const { return llama_vocab_is_control(vocabulary_, token); }
  bool ends_text(Token token) const { return llama_vocab_is_eog(vocabulary_, token); }

  /// The tokens that end a reply, with the most usual first.
  std::vector<Token> ends() const;

  /// Without the space that some tokenizers put before a text.
  std::vector<Token> encode(std::string_view text) const;

 private:
  const llama_vocab* vocabulary_;
};

}  // namespace tauloop::server
