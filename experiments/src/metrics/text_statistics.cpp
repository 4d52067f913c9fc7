#include <tauloop/experiments/text_statistics.hpp>

#include <tauloop/experiments/statistics.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace tauloop {
namespace {

std::string_view gram(std::span<const Token> tokens, std::size_t first, std::size_t n) {
  return {reinterpret_cast<const char*>(&tokens[first]), n * sizeof(Token)};
}

/// The log of each text's clipped n-gram precision against the others.
std::vector<double> log_precisions(std::span<const std::vector<Token>> texts, std::size_t n) {
  std::vector<std::unordered_map<std::string_view, int>> counts(texts.size());
  std::unordered_map<std::string_view, std::array<int, 2>> highest;  // The two highest counts.
  for (std::size_t t = 0; t < texts.size(); ++t) {
    for (std::size_t i = 0; i + n <= texts[t].size(); ++i) ++counts[t][gram(texts[t], i, n)];
    for (const auto& [key, count] : counts[t]) {
      auto& [first, second] = highest[key];
      second = std::max(second, std::min(first, count));
      first = std::max(first, count);
    }
  }
  std::vector<double> logs;
  for (std::size_t t = 0; t < texts.size(); ++t) {
    double matched = 0;
    for (const auto& [key, count] : counts[t])
      matched += count < highest[key][0] ? count : highest[key][1];
    // With no match the log would be -inf, so a tenth of one is counted, as in NLTK's smoothing.
    logs.push_back(texts[t].size() < n ? NAN
                                       : std::log(std::max(matched, 0.1) /
                                                  static_cast<double>(texts[t].size() - n + 1)));
  }
  return logs;
}

/// Samples the likeliest tokens of a Zipf law until `enough(count, mass)`.
template <class Enough>
double zipf_cross_entropy(double s, int vocab_size, Enough enough) {
  double total = 0;
  for (int rank = 1; rank <= vocab_size; ++rank) total += std::pow(rank, -s);
  double mass = 0;
  double bits = 0;
  for (int rank = 1; rank <= vocab_size && (rank == 1 || !enough(rank - 1, mass)); ++rank) {
    const double probability = std::pow(rank, -s) / total;
    mass += probability;
    bits -= probability * std::log2(probability);
  }
  return bits / mass;
}

}  // namespace

std::vector<bool> repeats(std::span<const Token> tokens, int n) {
  const auto size = static_cast<std::size_t>(n);
  std::vector<bool> repeated(tokens.size());
  std::unordered_set<std::string_view> seen;
  for (std::size_t i = 0; i + size <= tokens.size(); ++i)
    repeated[i + size - 1] = !seen.insert(gram(tokens, i, size)).second;
  return repeated;
}

double repetition_percent(std::span<const Token> tokens, int n) {
  const double all = static_cast<double>(tokens.size()) - n + 1;
  const std::vector<bool> repeated = repeats(tokens, n);
  return all < 1
             ? NAN
             : 100 * static_cast<double>(std::count(repeated.begin(), repeated.end(), true)) / all;
}

double zipf_coefficient(std::span<const Token> tokens) {
  std::map<Token, double> counts;
  for (const Token token : tokens) ++counts[token];
  std::vector<double> log_counts;
  std::vector<double> log_ranks;
  for (const auto& [token, count] : counts) {
    log_counts.push_back(std::log(count));
    log_ranks.push_back(std::log(static_cast<double>(log_counts.size())));
  }
  std::ranges::sort(log_counts, std::greater{});
  return 0 - fit_line(log_ranks, log_counts).slope;
}

std::vector<double> self_bleu(std::span<const std::vector<Token>> texts) {
  std::vector<double> scores(texts.size(), texts.size() < 2 ? NAN : 0);
  for (std::size_t n = 1; n <= 4; ++n) {
    const std::vector<double> logs = log_precisions(texts, n);
    for (std::size_t t = 0; t < texts.size(); ++t) scores[t] += logs[t] / 4;
  }
  for (std::size_t t = 0; t < texts.size(); ++t) {
    // The brevity penalty is against the nearest length, the shorter of two.
    const auto length = static_cast<double>(texts[t].size());
    std::pair<double, double> nearest{INFINITY, 0};
    for (const std::vector<Token>& other : texts) {
      const auto size = static_cast<double>(other.size());
      if (&other != &texts[t]) nearest = std::min(nearest, {std::abs(size - length), size});
    }
    scores[t] = std::exp(scores[t] + std::min(0.0, 1 - nearest.second / length));
  }
  return scores;
}

std::optional<Loop> find_loop(std::span<const Token> tokens) {
  constexpr std::size_t shortest_loop = 12;  // Tokens. "No, no, no" and "..." are no loops.
  // The Knuth-Morris-Pratt failure function of the reversed text gives the shortest period of every
  // ending.
  const std::vector<Token> reversed(tokens.rbegin(), tokens.rend());
  std::vector<std::size_t> border(reversed.size());
  std::optional<Loop> loop;
  for (std::size_t i = 1, matched = 0; i < reversed.size(); ++i) {
    while (matched > 0 && reversed[i] != reversed[matched]) matched = border[matched - 1];
    if (reversed[i] == reversed[matched]) ++matched;
    border[i] = matched;
    const std::size_t period = i + 1 - matched;
    if (i + 1 >= std::max(shortest_loop, 3 * period)) loop = Loop{reversed.size() - i - 1, period};
  }
  return loop;
}

double zipf_top_k_cross_entropy(double k, double s, int vocab_size) {
  return zipf_cross_entropy(s, vocab_size,
                            [=](int count, double /*mass*/) { return k > 0 && count >= k; });
}

double zipf_top_p_cross_entropy(double p, double s, int vocab_size) {
  return zipf_cross_entropy(s, vocab_size, [=](int /*count*/, double mass) { return mass >= p; });
}

}  // namespace tauloop
