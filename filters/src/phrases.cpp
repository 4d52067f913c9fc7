#include "phrases.hpp"

#include <tauloop/core/error.hpp>

#include <algorithm>

namespace tauloop::internal {
namespace {

constexpr std::size_t max_phrase_size = 256;  // In bytes or in ids.

std::string_view bytes_of(std::span<const Token> ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size_bytes()};
}

/// Whether some run of tokens holds the text. The first may begin before it, and the last end
/// after.
bool can_be_spelled(std::string_view text, Vocabulary vocabulary) {
  std::vector<bool> reached(text.size());
  for (std::size_t done = 0; done < text.size(); ++done) {
    if (done > 0 && !reached[done]) continue;
    const std::string_view rest = text.substr(done);
    for (const std::string_view token : vocabulary) {
      for (std::size_t skip = 0; skip < token.size() && (skip == 0 || done == 0); ++skip) {
        const std::string_view part = token.substr(skip);
        if (part[0] != rest[0]) continue;
        if (part.starts_with(rest)) return true;
        if (rest.starts_with(part)) reached[done + part.size()] = true;
      }
    }
  }
  return false;
}

}  // namespace

void Phrases::add(const TokenList& ids) {
  require_range("the length of a list of ids in " + key_, static_cast<double>(ids.size()), 1,
                max_phrase_size);
  for (const Token id : ids)
    highest_id_ = std::max(highest_id_, checked_token(key_, id, max_vocab_size));
  lists_[std::string(bytes_of(std::span(ids).first(ids.size() - 1)))].push_back(
      {count_++, {ids.back()}});
  longest_list_ = std::max(longest_list_, ids.size());
  settings_.push_back(-1);
  settings_.insert(settings_.end(), ids.begin(), ids.end());
}

void Phrases::add(const std::string& text, Vocabulary vocabulary) {
  require_range("the length of a text in " + key_, static_cast<double>(text.size()), 1,
                max_phrase_size);
  if (!can_be_spelled(text, vocabulary))
    throw InputError(key_ + ": no tokens of this vocabulary spell '" + text + "'");
  for (std::size_t done = 0; done < text.size(); ++done) {
    const std::string_view rest = std::string_view(text).substr(done);
    Completion completion{count_, {}};
    for (std::size_t id = 0; id < vocabulary.size(); ++id) {
      const std::string& token = vocabulary[id];
      if (done == 0 ? token.find(rest) != token.npos : token.starts_with(rest))
        completion.tokens.push_back(static_cast<Token>(id));
    }
    if (!completion.tokens.empty()) texts_[text.substr(0, done)].push_back(std::move(completion));
  }
  ++count_;
  longest_text_ = std::max(longest_text_, text.size());
  if (vocabulary_.empty()) vocabulary_.assign(vocabulary.begin(), vocabulary.end());
  settings_.push_back(-2);
  for (const char letter : text) settings_.push_back(static_cast<unsigned char>(letter));
}

void Phrases::check(int vocab_size) const { checked_token(key_, highest_id_, vocab_size); }

void Phrases::for_each_completion(
    std::span<const Token> history,
    const std::function<void(std::size_t, std::span<const Token>)>& visit) const {
  const auto look_up = [&](const Table& table, std::string_view beginning) {
    const auto found = table.find(beginning);
    if (found == table.end()) return;
    for (const auto& [phrase, tokens] : found->second) visit(phrase, tokens);
  };
  for (std::size_t count = 0; count < longest_list_ && count <= history.size(); ++count)
    look_up(lists_, bytes_of(history.last(count)));

  std::string ending;
  for (auto token = history.rbegin(); token != history.rend() && ending.size() < longest_text_;
       ++token) {
    const auto id = static_cast<std::size_t>(*token);
    if (id >= vocabulary_.size() || vocabulary_[id].empty()) break;  // No text runs across it.
    ending.insert(0, vocabulary_[id]);
  }
  for (std::size_t count = 0; count < longest_text_ && count <= ending.size(); ++count)
    look_up(texts_, std::string_view(ending).substr(ending.size() - count));
}

}  // namespace tauloop::internal
