#include <tauloop/models/text.hpp>

#include <tauloop/core/error.hpp>

#include <fmt/core.h>
#include <utf8.h>

#include <bit>
#include <utility>

namespace tauloop {
namespace {

/// utfcpp 3 throws on a last character that is cut short, unless something follows it.
std::string repaired(const std::string& bytes) {
  std::string text = utf8::replace_invalid(bytes + " ");
  text.pop_back();
  return text;
}

}  // namespace

void require_utf8(std::string_view text, const std::string& what) {
  const auto* invalid = utf8::find_invalid(text.begin(), text.end());
  if (invalid == text.end()) return;
  throw InputError(
      fmt::format("{} is not UTF-8 (at byte {}); save it as UTF-8", what, invalid - text.begin()));
}

std::vector<std::string> vocabulary_of(const LanguageModel& model) {
  std::vector<std::string> texts(static_cast<std::size_t>(model.info().vocab_size));
  for (std::size_t token = 0; token < texts.size(); ++token)
    texts[token] = model.text_of(static_cast<Token>(token));
  return texts;
}

std::string TextAssembler::add(std::string_view bytes) {
  pending_ += bytes;
  std::size_t whole = pending_.size();
  for (std::size_t back = 1; back <= 3 && back <= pending_.size(); ++back) {
    const auto ones = static_cast<std::size_t>(
        std::countl_one(static_cast<unsigned char>(pending_[pending_.size() - back])));
    if (ones == 1) continue;  // A continuation byte.
    if (ones > back && ones <= 4) whole -= back;
    break;
  }
  std::string text = repaired(pending_.substr(0, whole));
  pending_.erase(0, whole);
  return text;
}

std::string TextAssembler::finish() { return repaired(std::exchange(pending_, {})); }

}  // namespace tauloop
