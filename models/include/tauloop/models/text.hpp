#pragma once

#include <tauloop/models/language_model.hpp>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

inline constexpr std::size_t max_text_bytes = 16 << 20;

/// Throws an InputError that begins with `what` unless the text is UTF-8.
void require_utf8(std::string_view text, const std::string& what);

/// Each token's bytes, for Pipeline::with_vocabulary.
std::vector<std::string> vocabulary_of(const LanguageModel& model);

/// Turns tokens' bytes into UTF-8 as they come, holding back a character that is not yet whole.
/// Bytes that are not UTF-8 become U+FFFD.
class TextAssembler {
 public:
  std::string add(std::string_view bytes);
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace tauloop
