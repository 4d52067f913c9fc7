// Format 1 is little-endian 64-bit words: "tauloop\0", the format, a digest of the pipeline, the
// fields in the order of `each_field`, the length, a word per token of history, and a digest of all
// those.
//
// Format 2 is for a pipeline whose memories need more than ids. It differs in having two words a
// token: the id, with bit 32 set for the prompt and bit 33 for a forced token; and the feedback.
//
// Format 3 is for a pipeline with Targets. Their fields stand before the length, and its tokens are
// as in one of the other two.

#include <tauloop/internal/saved_state.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/moving_target.hpp>

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <cstring>
#include <string>

namespace tauloop::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

using Words = std::vector<std::uint64_t>;

constexpr std::uint64_t magic = 0x00706F6F6C756174;  // "tauloop\0"
constexpr std::uint64_t prompt_bit = 1ULL << 32;
constexpr std::uint64_t forced_bit = 1ULL << 33;
constexpr std::size_t fewest_words = 15;  // A state of format 1 with no history.

std::uint64_t fnv_1a(std::span<const std::uint64_t> words) {
  std::uint64_t digest = 0xCBF29CE484222325;
  for (const std::byte byte : std::as_bytes(words))
    digest = (digest ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001B3;
  return digest;
}

template <class State, class Visit>
void each_field(State& state, int targets, Visit visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  const auto each_of = [&](auto& control) {
    each(control.tau, control.mu, control.stretch_steps, control.stretch_miss, control.unreachable,
         control.own[0], control.own[1]);
  };
  each(state.seed.value, state.seed.stream, state.step);
  each_of(state.control);
  auto& target = state.target;
  if (targets > 0) each(target.section, target.set_by_hand);
  for (int i = 0; i < targets; ++i) {
    if (i > 0) each(target.matched[i - 1]);
    each(target.to_measure[i]);
    each_of(target.waiting[i]);
  }
}

std::uint64_t format_for(const SavedFor& owner) {
  if (owner.targets > 0) return 3;
  return owner.has_details ? 2 : 1;
}

[[noreturn]] void refuse(const std::string& problem) {
  throw InputError("the saved state " + problem);
}

/// Format 1 does not say which tokens were generated, and nothing that it is written for asks. They
/// are taken to be the last ones.
std::vector<SeenToken> tokens_in(std::span<const std::uint64_t> words, std::uint64_t steps,
                                 const SavedFor& owner) {
  std::vector<SeenToken> tokens;
  for (std::size_t i = 0; i < words.size(); i += owner.has_details ? 2 : 1) {
    const std::uint64_t id = owner.has_details ? words[i] & ~(prompt_bit | forced_bit) : words[i];
    if (id >= static_cast<std::uint64_t>(owner.vocab_size)) refuse("is damaged");
    SeenToken& token =
        tokens.emplace_back(SeenToken{static_cast<Token>(id), words.size() - i > steps});
    if (!owner.has_details) continue;
    token.in_prompt = (words[i] & prompt_bit) != 0;
    token.forced = (words[i] & forced_bit) != 0;
    token.feedback_bits = std::bit_cast<double>(words[i + 1]);
  }
  return tokens;
}

}  // namespace

std::uint64_t digest_of(const Pipeline& pipeline, int vocab_size) {
  Words words{static_cast<std::uint64_t>(vocab_size),
              static_cast<std::uint64_t>(pipeline.compose())};
  const auto add_settings = [&](const auto& part) {
    for (const double setting : part.settings())
      words.push_back(std::bit_cast<std::uint64_t>(setting + 0.0));
  };
  const auto add = [&](const Component& part) {
    for (const char letter : part.name()) words.push_back(static_cast<unsigned char>(letter));
    add_settings(part);
  };
  for (const auto& stage : pipeline.stages()) add(*stage);
  if (pipeline.controller() != nullptr) add(*pipeline.controller());
  if (pipeline.moving_target() != nullptr) add_settings(*pipeline.moving_target());
  return fnv_1a(words);
}

bool is_valid(const SequenceState& state, int targets) {
  const auto is_valid_control = [targets](const ControlState& control) {
    return control.stretch_steps >= 0 && control.stretch_steps <= INT_MAX &&
           (targets == 0 || (std::isfinite(control.tau) && std::isfinite(control.mu)));
  };
  const TargetState& target = state.target;
  return is_valid_control(state.control) && std::ranges::all_of(target.waiting, is_valid_control) &&
         target.section >= 0 && target.section < std::max(1, targets) &&
         std::ranges::max(target.to_measure) <= (targets > 0 ? tokens_to_measure : 0);
}

std::vector<std::byte> save_state(const SavedState& saved, const SavedFor& owner) {
  Words words{magic, format_for(owner), owner.digest};
  each_field(saved.state, owner.targets,
             [&](const auto& field) { std::memcpy(&words.emplace_back(), &field, sizeof field); });
  words.push_back(static_cast<std::uint64_t>(saved.state.length));
  for (const SeenToken& token : saved.tokens) {
    words.push_back(static_cast<std::uint64_t>(token.token));
    if (!owner.has_details) continue;
    words.back() |= (token.in_prompt ? prompt_bit : 0) | (token.forced ? forced_bit : 0);
    words.push_back(std::bit_cast<std::uint64_t>(token.feedback_bits));
  }
  words.push_back(fnv_1a(words));
  const std::span<const std::byte> bytes = std::as_bytes(std::span(words));
  return {bytes.begin(), bytes.end()};
}

SavedState load_state(std::span<const std::byte> bytes, const SavedFor& owner) {
  Words words(bytes.size() / 8);
  if (bytes.size() % 8 != 0 || words.size() < fewest_words)
    refuse("is truncated, or is something else");
  std::memcpy(words.data(), bytes.data(), bytes.size());
  if (words[0] != magic) refuse("is not one of tauloop's");
  if (words[1] < 1 || words[1] > 3) refuse("is damaged, or of a format that needs a newer tauloop");
  if (words.back() != fnv_1a(std::span(words).first(words.size() - 1))) refuse("is damaged");
  if (words[2] != owner.digest || words[1] != format_for(owner))
    refuse("belongs to another config or vocabulary");

  SavedState saved;
  std::size_t next = 3;
  bool has_no_nan = true;
  each_field(saved.state, owner.targets, [&]<class Field>(Field& field) {
    if (next + 3 > words.size()) refuse("is damaged");  // The length and the digest must follow.
    const std::uint64_t word = words[next++];
    if constexpr (std::is_same_v<Field, double>) {
      field = std::bit_cast<double>(word);
      has_no_nan = has_no_nan && !std::isnan(field);
    } else {
      field = static_cast<Field>(word);
    }
  });
  const std::uint64_t length = words[next];
  const std::span<const std::uint64_t> history(&words[next + 1], &words.back());
  const std::uint64_t words_a_token = owner.has_details ? 2 : 1;
  if (!has_no_nan || length > INT_MAX ||
      history.size() != (owner.has_tokens ? length * words_a_token : 0) ||
      !is_valid(saved.state, owner.targets)) {
    refuse("is damaged");
  }
  saved.state.length = static_cast<std::int32_t>(length);
  saved.tokens = tokens_in(history, saved.state.step, owner);
  return saved;
}

}  // namespace tauloop::internal
