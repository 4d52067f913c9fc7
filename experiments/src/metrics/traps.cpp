// The constants were chosen on the tuning texts of tests/fixtures/traps. A change to any of them
// needs new held-out texts, and the same change in `trap_rule` and docs/results.md.

#include <tauloop/experiments/traps.hpp>

#include <tauloop/experiments/statistics.hpp>
#include <tauloop/io/strings.hpp>

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace tauloop {
namespace {

/// The ending that is judged. Over fewer tokens, one sentence said twice looks like a loop, and a
/// run of rare words in human prose looks like noise.
constexpr std::size_t window = 100;
/// A sentence or two. If these last tokens are sound, the text has left its trap.
constexpr std::size_t tail = 25;

/// Short enough that a loop with a word changed each time still mostly repeats.
constexpr std::size_t gram_size = 3;
/// Without a limit, the common phrases of a very long sound text would all count as repeats.
constexpr std::size_t look_back = 1000;
/// Texts that circle loosely repeated more than this share of the window, and most sound lists and
/// code less.
constexpr double loop_share = 0.4;
/// Lower, because a loop that changes a phrase has few repeats for a moment.
constexpr double loop_tail_share = 1.0 / 3;
/// About the longest list item: how far apart two values of one counter may be.
constexpr std::size_t counter_gap = 60;

/// Human prose ended at up to 6 bits a token, and the mildest word salad at a little over 7.
constexpr double noise_bits = 7;
/// A tail at this level or below is back in prose.
constexpr double prose_bits = 6;
/// Grammar makes many tokens easy to predict, even among rare words. Readable text nearly always
/// had over a third of its tokens under 4 bits, and noise had at most 28%.
constexpr double easy_bits = 4;
constexpr double easy_share = 0.3;

std::span<const double> ending(std::span<const double> values, std::size_t size) {
  return values.last(std::min(size, values.size()));
}

/// The start of the ending whose values exceed `level` by the most in total; the latest, if tied.
std::size_t onset_above(std::span<const double> values, double level) {
  std::size_t onset = 0;
  double excess = 0;
  double most = 0;
  for (std::size_t i = values.size(); i-- > 0;) {
    excess += values[i] - level;
    if (excess > most) {
      most = excess;
      onset = i;
    }
  }
  return onset;
}

/// The digits of a token that is only digits after any spaces; otherwise nothing.
std::string_view digits_of(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.find_first_not_of("0123456789") == std::string_view::npos ? text : "";
}

/// Gives one id to every number that is one more than a recent number, so that "Chapter 8" repeats
/// "Chapter 7". Other numbers keep their ids, since a table of figures is not a loop.
std::vector<Token> merge_counters(std::span<const Token> tokens,
                                  std::span<const std::string> texts) {
  constexpr Token counter = -1;
  std::vector<Token> merged(tokens.begin(), tokens.end());
  std::unordered_map<std::int64_t, std::size_t> last_seen;
  const std::size_t size = std::min(tokens.size(), texts.size());
  for (std::size_t start = 0, end = 0; start < size; start = end) {
    std::string digits(digits_of(texts[end++]));
    if (digits.empty()) continue;
    // Some tokenizers spell a number digit by digit.
    while (end < size && !texts[end].empty() && digits_of(texts[end]) == texts[end])
      digits += texts[end++];
    const auto number = internal::parse_number<std::int64_t>(digits);
    if (!number) continue;
    const auto before = last_seen.find(*number - 1);
    if (before != last_seen.end() && start - before->second <= counter_gap)
      std::ranges::fill(std::span(merged).subspan(start, end - start), counter);
    last_seen[*number] = start;
  }
  return merged;
}

/// For each token, 1 if the n-gram that it completes occurred within `look_back`, and else 0.
std::vector<double> recent_repeats(std::span<const Token> tokens) {
  std::vector<double> repeated(tokens.size());
  std::unordered_map<std::string_view, std::size_t> last_seen;
  for (std::size_t i = gram_size - 1; i < tokens.size(); ++i) {
    const std::span<const Token> gram = tokens.first(i + 1).last(gram_size);
    const auto [entry, is_new] =
        last_seen.try_emplace({reinterpret_cast<const char*>(gram.data()), gram.size_bytes()}, i);
    if (!is_new && i - entry->second <= look_back) repeated[i] = 1;
    entry->second = i;
  }
  return repeated;
}

bool ends_in_loop(std::span<const double> repeated) {
  // A text shorter than the window needs as many repeats as one that fills it.
  const auto share_of_last = [&](std::size_t size) {
    return static_cast<double>(std::ranges::count(ending(repeated, size), 1.0)) /
           static_cast<double>(size);
  };
  return share_of_last(window) > loop_share && share_of_last(tail) > loop_tail_share;
}

bool ends_in_noise(std::span<const double> surprises) {
  if (surprises.size() < shortest_trapped_text) return false;
  const std::span<const double> last = ending(surprises, window);
  const auto easy = std::ranges::count_if(last, [](double bits) { return bits < easy_bits; });
  return mean(last) > noise_bits &&
         static_cast<double>(easy) / static_cast<double>(last.size()) < easy_share &&
         mean(ending(surprises, tail)) > prose_bits;
}

}  // namespace

std::string_view name_of(Trap trap) {
  if (trap == Trap::bored) return "bored";
  return trap == Trap::confused ? "confused" : "neither";
}

Mark mark_traps(std::span<const Token> tokens, std::span<const double> surprises,
                std::span<const std::string> texts) {
  const std::vector<double> repeated = recent_repeats(merge_counters(tokens, texts));
  if (ends_in_loop(repeated)) return {Trap::bored, onset_above(repeated, loop_share)};
  if (ends_in_noise(surprises)) return {Trap::confused, onset_above(surprises, noise_bits)};
  return {};
}

}  // namespace tauloop
