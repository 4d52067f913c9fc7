#include <tauloop/filters/token_name.hpp>

#include <tauloop/core/error.hpp>

namespace tauloop {

Token checked_token(std::string_view key, const TokenName& name, int vocab_size) {
  if (const auto* text = std::get_if<std::string>(&name)) {
    throw InputError(
        std::string(key) + " names a token by its text, '" + *text +
        "', but the vocabulary's text is not known here; give ids, or pass the vocabulary");
  }
  return static_cast<Token>(
      require_range("a token of " + std::string(key), std::get<Token>(name), 0, vocab_size - 1));
}

}  // namespace tauloop
