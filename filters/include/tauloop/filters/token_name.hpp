#pragma once

#include <tauloop/core/stage.hpp>

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tauloop {

/// A token's id, or its text. Text needs Pipeline::with_vocabulary.
using TokenName = std::variant<Token, std::string>;

/// Ids that come one after another.
using TokenList = std::vector<Token>;

namespace internal {
class Phrases;
}

/// Returns the id, or throws an InputError that names `key` if it is text or beyond the vocabulary.
Token checked_token(std::string_view key, const TokenName& name, int vocab_size);

}  // namespace tauloop
