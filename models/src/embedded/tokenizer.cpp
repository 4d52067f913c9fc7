#include "embedded/tokenizer.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/models/text.hpp>

#include <fmt/core.h>
#include <utf8.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <functional>
#include <map>
#include <queue>

namespace tauloop {
namespace {

/// GPT-2's split into words. White space is spelled out because PCRE2's \s also takes U+180E.
constexpr std::string_view word_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\t-\r\x85\p{Z}\p{L}\p{N}]+)"
    R"(|[\t-\r\x85\p{Z}]+(?![^\t-\r\x85\p{Z}])|[\t-\r\x85\p{Z}]+)";

/// The files spell a printable byte as itself, and the others as U+0100 and up, in order.
std::map<char32_t, char> byte_spellings() {
  std::map<char32_t, char> bytes;
  char32_t next = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    bytes[printable ? byte : next++] = static_cast<char>(byte);
  }
  return bytes;
}

std::uint64_t pair_of(Token left, Token right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

[[noreturn]] void damaged(const std::string& problem) {
  throw InputError("the model's tokenizer is damaged: " + problem);
}

}  // namespace

Tokenizer::Tokenizer(const Tables& tables) : special_(tables.special) {
  const auto define = [&](Token token, std::string text) {
    if (token < 0 || token >= max_vocab_size || text.empty())
      damaged(fmt::format("token {}", token));
    texts_.resize(std::max(texts_.size(), static_cast<std::size_t>(token) + 1));
    texts_[static_cast<std::size_t>(token)] = std::move(text);
  };
  const std::map<char32_t, char> bytes = byte_spellings();
  byte_tokens_.fill(no_token);
  for (const auto& [spelling, token] : tables.vocabulary) {
    std::string text;
    for (const char32_t letter : utf8::utf8to32(spelling)) {
      const auto byte = bytes.find(letter);
      text += byte != bytes.end() ? std::string(1, byte->second)
                                  : utf8::utf32to8(std::u32string(1, letter));
    }
    if (text.size() == 1) byte_tokens_[static_cast<unsigned char>(text[0])] = token;
    define(token, std::move(text));
  }
  if (std::ranges::count(byte_tokens_, no_token) > 0) damaged("some byte has no token");
  for (const auto& [text, token] : special_) define(token, text);
  std::ranges::sort(special_, std::greater{},
                    [](const auto& special) { return special.first.size(); });

  const auto id = [&](const std::string& spelling) {
    const auto found = tables.vocabulary.find(spelling);
    if (found == tables.vocabulary.end()) damaged(fmt::format("a merge needs '{}'", spelling));
    return found->second;
  };
  for (const auto& [left, right] : tables.merges) {
    merges_.emplace(pair_of(id(left), id(right)), Merge{merges_.size(), id(left + right)});
  }

  int error = 0;
  PCRE2_SIZE offset = 0;
  words_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(word_pattern.data()), word_pattern.size(),
                             PCRE2_UTF | PCRE2_ANCHORED, &error, &offset, nullptr),
               pcre2_code_free);
  if (!words_) throw Error("PCRE2 was built without Unicode support");
}

std::string_view Tokenizer::text_of(Token token) const {
  return token >= 0 && token < size() ? texts_[static_cast<std::size_t>(token)]
                                      : std::string_view();
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  require_utf8(text, "the text");
  std::vector<Token> tokens;
  std::size_t plain = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto special = std::ranges::find_if(
        special_, [&](const auto& each) { return text.substr(at).starts_with(each.first); });
    if (special == special_.end()) {
      ++at;
      continue;
    }
    encode_plain(text.substr(plain, at - plain), tokens);
    tokens.push_back(special->second);
    at += special->first.size();
    plain = at;
  }
  encode_plain(text.substr(plain), tokens);
  return tokens;
}

void Tokenizer::encode_plain(std::string_view text, std::vector<Token>& out) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (std::size_t at = 0; at < text.size();) {
    // Checking the UTF-8 again at every word would make this quadratic.
    const int code = pcre2_match(words_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                 text.size(), at, PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (code < 0) throw Error(fmt::format("PCRE2 could not split the text (error {})", code));
    const std::size_t end = pcre2_get_ovector_pointer(match.get())[1];
    encode_word(text.substr(at, end - at), out);
    at = end;
  }
}

void Tokenizer::encode_word(std::string_view word, std::vector<Token>& out) const {
  // A linked list of pieces and a heap of merges, lowest rank and then leftmost first, so that a
  // very long word takes n log n.
  struct Piece {
    Token token;
    std::size_t previous;
    std::size_t next;
  };
  std::vector<Piece> pieces;
  for (const char byte : word) {
    pieces.push_back(
        {byte_tokens_[static_cast<unsigned char>(byte)], pieces.size() - 1, pieces.size() + 1});
  }
  const auto merge_at = [&](std::size_t left) -> const Merge* {
    if (left >= pieces.size() || pieces[left].next >= pieces.size()) return nullptr;
    const auto found = merges_.find(pair_of(pieces[left].token, pieces[pieces[left].next].token));
    return found != merges_.end() ? &found->second : nullptr;
  };
  using Entry = std::pair<std::size_t, std::size_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap;
  const auto offer = [&](std::size_t left) {
    if (const Merge* merge = merge_at(left)) heap.emplace(merge->rank, left);
  };
  for (std::size_t left = 0; left < pieces.size(); ++left) offer(left);

  while (!heap.empty()) {
    const auto [rank, left] = heap.top();
    heap.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;
    Piece& right = pieces[pieces[left].next];
    pieces[left].token = merge->merged;
    pieces[left].next = right.next;
    if (right.next < pieces.size()) pieces[right.next].previous = left;
    right.token = no_token;
    offer(pieces[left].previous);
    offer(left);
  }
  for (std::size_t at = 0; at < pieces.size(); at = pieces[at].next)
    out.push_back(pieces[at].token);
}

}  // namespace tauloop
