#include <tauloop/internal/quotable.hpp>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tauloop::internal {
namespace {

/// Whether a token looks like one of those that a chat template puts around turns.
bool is_mark(std::string_view text) {
  return text.size() > 4 && ((text.front() == '<' && text.back() == '>') ||
                             (text.front() == '[' && text.back() == ']'));
}

/// Whether a mark, and the text after it, begin a turn of the model's or one of anyone else's.
/// Templates name the role in the mark, as in <|user|>, or right after it, as in <|im_start|>user.
std::optional<bool> begins_reply(std::string_view mark, std::string_view after) {
  struct Role {
    std::string_view name;
    bool is_models;
  };
  constexpr Role in_marks[] = {{"ssistant", true},  {"CHATBOT", true},   {"[/INST]", true},
                               {"|user|", false},   {"User", false},     {"USER", false},
                               {"[INST]", false},   {"system", false},   {"SYSTEM", false},
                               {"tool_res", false}, {"TOOL_RES", false}, {"observation", false}};
  constexpr Role after_marks[] = {{"assistant", true}, {"model", true},      {"user", false},
                                  {"system", false},   {"developer", false}, {"tool", false},
                                  {"ipython", false},  {"functions", false}};
  for (const Role& role : in_marks) {
    if (mark.find(role.name) != mark.npos) return role.is_models;
  }
  // After any other mark comes a message, which may begin with such a word.
  if (mark.find("start") == mark.npos && mark.find("turn") == mark.npos) return std::nullopt;
  for (const Role& role : after_marks) {
    if (after == role.name) return role.is_models;
  }
  return std::nullopt;
}

}  // namespace

/// The last entry's own flag is not set yet.
bool Quotable::ends_in_reply() const {
  constexpr std::size_t most_tokens_in_a_role = 3;
  const std::size_t size = entries_.size();
  const bool before = size > 1 && entries_[size - 2].is_in_reply;
  const auto text_at = [&](std::size_t place) { return texts_->text_of(entries_[place].token); };
  for (std::size_t back = 1; back <= std::min(size, most_tokens_in_a_role + 1); ++back) {
    if (!is_mark(text_at(size - back))) continue;
    std::string after;
    for (std::size_t place = size - back + 1; place < size; ++place) after += text_at(place);
    return begins_reply(text_at(size - back), after).value_or(before);
  }
  return before;
}

/// A chat's prompt ends in a cue for the model's turn, and the same cue began each earlier reply.
/// In plain text it is a label, such as "Alice:". With ids alone, any token may be one.
bool Quotable::is_repeated_cue(std::span<const Entry> prompt, std::size_t cue) const {
  const bool has_texts = texts_ != nullptr;
  if (has_texts && texts_->text_of(prompt[cue].token).find(':') == std::string_view::npos)
    return false;
  int earlier = 0;
  for (std::size_t place = 1; place < cue; ++place) {
    const bool has_name = !has_texts || prompt[place - 1].token == prompt[cue - 1].token;
    if (has_name && prompt[place].token == prompt[cue].token) ++earlier;
  }
  // A prompt for a copy often ends in the first words to be copied, which have come once before. So
  // once is enough only for a label that ends the prompt.
  const bool ends_in_label = has_texts && cue + 2 >= prompt.size();
  return earlier >= (ends_in_label ? 1 : 2);
}

bool Quotable::stays_out() const {
  const auto generated =
      std::find_if_not(entries_.rbegin(), entries_.rend(), std::mem_fn(&Entry::in_prompt));
  if (generated != entries_.rend() && generated->stays_out) return true;
  const std::span<const Entry> prompt(generated.base(), entries_.end());
  if (prompt.empty() || prompt.back().is_in_reply) return false;  // Marks have shown the replies.
  constexpr std::size_t longest_cue = 8;
  for (std::size_t back = 1; back <= longest_cue && back < prompt.size(); ++back) {
    if (is_repeated_cue(prompt, prompt.size() - back)) return true;
  }
  return false;
}

void Quotable::add(const SeenToken& seen) {
  int* count = entries_.size() >= 2 ? &counts_[gram_ending_in(seen.token)] : nullptr;
  Entry& entry = entries_.emplace_back(Entry{.token = seen.token,
                                             .in_prompt = seen.in_prompt,
                                             .stays_out = !seen.in_prompt && stays_out()});
  entry.is_in_reply = seen.in_prompt && texts_ != nullptr && ends_in_reply();
  if (count != nullptr) *count += entry.weight();
}

bool Quotable::take_back(const SeenToken& /*seen*/) {
  const Entry entry = entries_.back();
  entries_.pop_back();
  if (entries_.size() >= 2) counts_[gram_ending_in(entry.token)] -= entry.weight();
  return true;
}

bool Quotable::goes_on_quoting(Token next) const {
  const std::size_t size = entries_.size();
  if (size < 2 || entries_.back().in_prompt || stays_out()) return false;
  if (!entries_[size - 2].in_prompt) {
    const auto found = counts_.find(gram_ending_in(next));
    return found != counts_.end() && found->second > 0;
  }
  int count = 0;
  for (std::size_t place = 1; place < size; ++place) {
    if (entries_[place].token == next && entries_[place - 1].token == entries_.back().token)
      count += entries_[place].weight();
  }
  return count > 0;
}

std::uint64_t Quotable::gram_ending_in(Token last) const {
  static_assert(max_vocab_size <= 1 << 21, "three ids fit in 64 bits");
  std::uint64_t gram = 0;
  for (const Token token : {entries_[entries_.size() - 2].token, entries_.back().token, last})
    gram = gram << 21 | static_cast<unsigned>(token);
  return gram;
}

}  // namespace tauloop::internal
