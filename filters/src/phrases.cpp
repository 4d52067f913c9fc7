#include <tauloop/internal/phrases.hpp>

#include <tauloop/core/error.hpp>

#include <algorithm>
#include <bitset>

namespace tauloop::internal {
namespace {

constexpr std::size_t max_phrase_size = 256;  // In bytes or in ids.

/// Among the settings, where no id or byte is negative.
constexpr double begins_list = -1;
constexpr double begins_text = -2;

std::string_view bytes_of(std::span<const Token> ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size_bytes()};
}

/// The end of a text whose first `done` bytes have been written.
struct Rest {
  std::string_view bytes;
  Spelling* spelling;
  std::size_t done;
  std::bitset<max_phrase_size> next = {};  ///< Bit n: some token writes just its next n bytes.
};

/// Notes which of the `rests` a token's `piece` completes, and which it only advances. They are
/// sorted, so each byte of the piece narrows them down by a binary search.
void follow(std::span<Rest> rests, std::string_view piece, Token token) {
  for (std::size_t size = 0; !rests.empty(); ++size) {
    for (; !rests.empty() && rests[0].bytes.size() == size; rests = rests.subspan(1)) {
      std::vector<Token>& tokens = rests[0].spelling->completing[rests[0].done];
      if (tokens.empty() || tokens.back() != token) tokens.push_back(token);
    }
    if (size == piece.size()) {
      if (rests.empty() || rests[0].next[size]) return;
      for (Rest& rest : rests) rest.next.set(size);
      return;
    }
    const auto byte = static_cast<unsigned char>(piece[size]);
    const auto byte_of = [size](const Rest& rest) {
      return static_cast<unsigned char>(rest.bytes[size]);
    };
    rests = {std::ranges::lower_bound(rests, byte, {}, byte_of),
             std::ranges::upper_bound(rests, byte, {}, byte_of)};
  }
}

}  // namespace

void check_token(std::string_view key, const TokenName& name, int vocab_size) {
  if (const auto* text = std::get_if<std::string>(&name)) {
    throw InputError(
        std::string(key) + " names a token by its text, '" + *text +
        "', but the vocabulary's text is not known here; give ids, or pass the vocabulary");
  }
  const auto* list = std::get_if<TokenList>(&name);
  for (const Token id : list != nullptr ? *list : TokenList{std::get<Token>(name)})
    require_range("a token of " + std::string(key), id, 0, vocab_size - 1);
}

std::vector<Spelling> spellings_of(std::string_view key, std::span<const std::string_view> texts,
                                   Vocabulary vocabulary) {
  std::vector<Spelling> spellings(texts.size());
  std::vector<Rest> wholes;  // These may begin inside a token.
  std::vector<Rest> tails;
  std::bitset<256> first_bytes;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::string_view text = spellings[i].text = texts[i];
    require_range("the length of a text in " + std::string(key), static_cast<double>(text.size()),
                  1, max_phrase_size);
    spellings[i].completing.resize(text.size());
    first_bytes.set(static_cast<unsigned char>(text[0]));
    for (std::size_t done = 0; done < text.size(); ++done)
      (done == 0 ? wholes : tails).push_back({text.substr(done), &spellings[i], done});
  }
  std::ranges::sort(wholes, {}, &Rest::bytes);
  std::ranges::sort(tails, {}, &Rest::bytes);
  for (std::size_t id = 0; id < vocabulary.size() && !texts.empty(); ++id) {
    const std::string_view token = vocabulary[id];
    follow(tails, token, static_cast<Token>(id));
    for (std::size_t skip = 0; skip < token.size(); ++skip) {
      if (first_bytes[static_cast<unsigned char>(token[skip])])
        follow(wholes, token.substr(skip), static_cast<Token>(id));
    }
  }
  // From the start of each text, find how far into it tokens can lead, and then complete it.
  tails.insert(tails.end(), wholes.begin(), wholes.end());
  std::ranges::sort(tails, {},
                    [](const Rest& rest) { return std::pair(rest.spelling, rest.done); });
  std::bitset<max_phrase_size> reached;
  for (const Rest& rest : tails) {
    if (rest.done == 0) reached = 1;
    if (!reached[rest.done]) continue;
    reached |= rest.next << rest.done;
    if (!rest.spelling->completing[rest.done].empty()) rest.spelling->is_possible = true;
  }
  return spellings;
}

void Phrases::add(const TokenList& ids) {
  require_range("the length of a list of ids in " + key_, static_cast<double>(ids.size()), 1,
                max_phrase_size);
  check_token(key_, ids, max_vocab_size);
  lists_[std::string(bytes_of(std::span(ids).first(ids.size() - 1)))].push_back(
      {count_++, {ids.back()}});
  longest_list_ = std::max(longest_list_, ids.size());
  settings_.push_back(begins_list);
  settings_.insert(settings_.end(), ids.begin(), ids.end());
}

void Phrases::add(Spelling spelling, Vocabulary vocabulary) {
  const std::string text(spelling.text);
  if (!spelling.is_possible)
    throw InputError(key_ + ": no tokens of this vocabulary spell '" + text + "'");
  for (std::size_t done = 0; done < text.size(); ++done) {
    if (!spelling.completing[done].empty())
      texts_[text.substr(0, done)].push_back({count_, std::move(spelling.completing[done])});
  }
  ++count_;
  longest_text_ = std::max(longest_text_, text.size());
  if (!vocabulary_) vocabulary_ = TokenTexts::of(vocabulary);
  settings_.push_back(begins_text);
  for (const char letter : text) settings_.push_back(static_cast<unsigned char>(letter));
}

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
    const std::string_view text = vocabulary_->text_of(*token);
    if (text.empty()) break;  // No text runs across it.
    ending.insert(0, text);
  }
  for (std::size_t count = 0; count < longest_text_ && count <= ending.size(); ++count)
    look_up(texts_, std::string_view(ending).substr(ending.size() - count));
}

}  // namespace tauloop::internal
