#include "model_vocabulary.hpp"

#include <algorithm>

namespace tauloop::server {

const std::vector<std::string>& ModelVocabulary::texts() const {
  static const std::vector<std::string> all = [this] {
    std::vector<std::string> made;
    for (Token token = 0; token < size(); ++token) {
      const int length = -llama_token_to_piece(vocabulary_, token, nullptr, 0, 0, true);
      std::string& text = made.emplace_back(static_cast<std::size_t>(length), ' ');
      llama_token_to_piece(vocabulary_, token, text.data(), length, 0, true);
    }
    return made;
  }();
  return all;
}

/// In some vocabularies, such as gpt-oss's, the end of a turn does not end the reply.
std::vector<Token> ModelVocabulary::ends() const {
  std::vector<Token> tokens{llama_vocab_eot(vocabulary_), llama_vocab_eos(vocabulary_)};
  std::erase_if(tokens, [this](Token token) { return token < 0 || !ends_text(token); });
  return tokens;
}

std::vector<Token> ModelVocabulary::encode(std::string_view text) const {
  std::vector<Token> tokens(2 * text.size() + 1);
  const int count =
      llama_tokenize(vocabulary_, text.data(), static_cast<std::int32_t>(text.size()),
                     tokens.data(), static_cast<std::int32_t>(tokens.size()), false, true);
  tokens.resize(static_cast<std::size_t>(std::max(0, count)));
  if (!tokens.empty() && text_of(tokens.front()) == " ") tokens.erase(tokens.begin());
  return tokens;
}

}  // namespace tauloop::server
