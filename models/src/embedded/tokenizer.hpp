#pragma once

#include <tauloop/core/logits.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

struct pcre2_real_code_8;

namespace tauloop {

/// GPT-2's byte-level byte-pair encoding.
class Tokenizer {
 public:
  /// Tokens and merges are spelled as the model's files have them, a printable character a byte.
  struct Tables {
    std::unordered_map<std::string, Token> vocabulary;
    std::vector<std::pair<std::string, std::string>> merges;
    std::vector<std::pair<std::string, Token>> special;
  };

  /// From the text of tokenizer.json.
  static Tables parse(std::string_view tokenizer_json);

  /// From the texts of vocab.json and merges.txt.
  static Tables parse(std::string_view vocab_json, std::string_view merges);

  explicit Tokenizer(const Tables& tables);

  std::vector<Token> encode(std::string_view text) const;

  /// Empty for an id that the tokenizer does not have.
  std::string_view text_of(Token token) const;

  int size() const { return static_cast<int>(texts_.size()); }

 private:
  struct Merge {
    std::size_t rank;
    Token merged;
  };

  void encode_plain(std::string_view text, std::vector<Token>& out) const;
  void encode_word(std::string_view word, std::vector<Token>& out) const;

  std::vector<std::string> texts_;
  std::array<Token, 256> byte_tokens_{};
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::vector<std::pair<std::string, Token>> special_;
  std::shared_ptr<pcre2_real_code_8> words_;
};

}  // namespace tauloop
