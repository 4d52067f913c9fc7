// Small sequences whose figures can be worked on paper.

#include "study/search.hpp"

#include <tauloop/experiments/metrics.hpp>
#include <tauloop/experiments/statistics.hpp>
#include <tauloop/experiments/text_statistics.hpp>
#include <tauloop/models/text.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>

namespace tauloop {
namespace {

using Tokens = std::vector<Token>;
using Numbers = std::vector<double>;

TEST(Metrics, Repetition) {
  const Tokens tokens{1, 2, 1, 2, 1, 3};
  EXPECT_DOUBLE_EQ(repetition_percent(tokens, 1), 50);  // 3 distinct of 6.
  EXPECT_DOUBLE_EQ(repetition_percent(tokens, 2), 40);  // 12, 21 and 13, of 5.
  EXPECT_DOUBLE_EQ(repetition_percent(tokens, 6), 0);
  EXPECT_TRUE(std::isnan(repetition_percent(tokens, 7)));
}

TEST(Metrics, ZipfCoefficient) {
  EXPECT_NEAR(zipf_coefficient(Tokens{7, 7, 7, 7, 7, 7, 2, 2, 2, 9, 9}), 1, 1e-12);  // 6, 3 and 2.
  EXPECT_NEAR(zipf_coefficient(Tokens{1, 5, 5, 5, 5}), 2, 1e-12);
  EXPECT_TRUE(std::isnan(zipf_coefficient(Tokens{1, 1})));
}

TEST(Metrics, SelfBleu) {
  // Of 12345 against 12346: 4/5, 3/4, 2/3 and 1/2 match.
  EXPECT_NEAR(self_bleu(std::vector<Tokens>{{1, 2, 3, 4, 5}, {1, 2, 3, 4, 6}})[0],
              std::pow(0.2, 0.25), 1e-12);
  // All of 1111 is in 11111, which is longer; of 11111, the counts are clipped as above.
  EXPECT_THAT(self_bleu(std::vector<Tokens>{{1, 1, 1, 1}, {1, 1, 1, 1, 1}}),
              testing::Pointwise(testing::DoubleNear(1e-12),
                                 Numbers{std::exp(-0.25), std::pow(0.2, 0.25)}));
  EXPECT_NEAR(self_bleu(std::vector<Tokens>{{1, 2, 3, 4}, {5, 6, 7, 8}})[0],
              0.1 / std::pow(24, 0.25), 1e-12);
  EXPECT_TRUE(std::isnan(self_bleu(std::vector<Tokens>{{1, 2, 3, 4}})[0]));
}

TEST(Metrics, Loops) {
  const Loop loop = find_loop(Tokens{8, 9, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1}).value_or(Loop{});
  EXPECT_EQ(loop.start, 2U);
  EXPECT_EQ(loop.period, 3U);
  EXPECT_FALSE(find_loop(Tokens{1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6, 1})) << "only twice";
  EXPECT_FALSE(find_loop(Tokens{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2})) << "it got out";
}

TEST(Metrics, IdealZipf) {
  // With s = 1 and three tokens, the probabilities are 6/11, 3/11 and 2/11.
  const double two = (2 * std::log2(11.0 / 6) + std::log2(11.0 / 3)) / 3;
  EXPECT_NEAR(zipf_top_k_cross_entropy(1, 1, 3), std::log2(11.0 / 6), 1e-12);
  EXPECT_NEAR(zipf_top_k_cross_entropy(2, 1, 3), two, 1e-12);
  EXPECT_NEAR(zipf_top_p_cross_entropy(0.6, 1, 3), two, 1e-12);
}

TEST(Metrics, OfATrace) {
  Trace trace;
  for (const double bits : {1.0, 2.0, 3.0, 4.0, 5.0, 9.0})
    trace.steps.push_back({static_cast<Token>(bits) % 2, 1, bits, bits / 2});
  const Measures measures = measure(trace, {.tau = 3});
  EXPECT_EQ(measures.cross_entropy, 4);
  EXPECT_EQ(measures.perplexity, 16);
  EXPECT_EQ(measures.tau_miss, 1);
  EXPECT_EQ(measures.drift, 5.5);
  EXPECT_DOUBLE_EQ(measures.distinct_2, 0.6);
  EXPECT_EQ(measure(trace, {3, Distribution::sampled}).tau_miss, -1);
  EXPECT_THAT(json_of(measure(trace, {})), testing::HasSubstr(R"("tau_miss_bits":null)"));
}

TEST(Statistics, MeansIntervalsAndLines) {
  EXPECT_EQ(running_mean(Numbers{2, 4, 9}), (Numbers{2, 3, 5}));
  Numbers coins(400);
  std::fill_n(coins.begin(), 200, 1);
  coins.push_back(NAN);
  const Estimate half = estimate(coins);
  EXPECT_EQ(half.count, 400U);
  EXPECT_NEAR(half.low, 0.5 - 1.96 * 0.025, 0.008);
  EXPECT_NEAR(half.high, 0.5 + 1.96 * 0.025, 0.008);
  EXPECT_TRUE(std::isnan(estimate(Numbers{1}).low));
  const Line line = fit_line(Numbers{0, 1, 2}, Numbers{1, 3, 2});
  EXPECT_DOUBLE_EQ(line.intercept, 1.5);
  EXPECT_DOUBLE_EQ(line.slope, 0.5);
  EXPECT_DOUBLE_EQ(line.correlation, 0.5);
}

/// Every third token is the same, as "the" is in prose, and no other comes twice.
Tokens prose(std::size_t size) {
  Tokens tokens(size);
  for (std::size_t i = 0; i < size; ++i) tokens[i] = i % 3 == 0 ? 0 : static_cast<Token>(i);
  return tokens;
}

TEST(Traps, AreMarkedWhereTheyBeginAtAnyLevelOfSurprise) {
  for (const double level : {0.5, 3.0, 12.0}) {
    Numbers surprises(300, level);
    EXPECT_EQ(mark_traps(prose(300), surprises).trap, Trap::neither);

    Tokens looping = prose(300);
    for (std::size_t i = 200; i < 300; ++i) looping[i] = looping[i - 10];
    EXPECT_EQ(mark_traps(looping, surprises).trap, Trap::bored);
    EXPECT_EQ(mark_traps(looping, surprises).onset, 205U) << "the end of the first repeated 6-gram";

    Tokens noise = prose(300);
    std::iota(noise.begin() + 100, noise.end(), 1000);
    EXPECT_EQ(mark_traps(noise, surprises).trap, Trap::confused);
    EXPECT_EQ(mark_traps(noise, surprises).onset, 100U);

    std::fill(surprises.begin() + 120, surprises.end(), 1.5 * level);
    EXPECT_EQ(mark_traps(prose(300), surprises).trap, Trap::confused);
    EXPECT_EQ(mark_traps(prose(300), surprises).onset, 120U);
  }
  EXPECT_EQ(mark_traps({}, {}).trap, Trap::neither);
}

double found(const Match& match, double (*cross_entropy)(double)) {
  study::Search search(match);
  while (!search.done()) search.record(cross_entropy(std::stod(search.value())));
  return std::stod(search.value());
}

TEST(Search, FindsTheValueOnEitherScaleAndStopsAtTheRangesEnd) {
  EXPECT_NEAR(found({"top_p", 3, 0, 1}, [](double p) { return 6 * p * p; }), std::sqrt(0.5), 0.005);
  EXPECT_NEAR(found({"min_p", 3, 1, 1e-6}, [](double p) { return -std::log10(p); }), 1e-3, 1e-5);
  EXPECT_EQ(found({"top_k", 5, 1, 65'536}, [](double k) { return std::log2(k); }), 32);
  EXPECT_EQ(found({"top_p", 30, 0, 1}, [](double p) { return 6 * p; }), 1);
}

TEST(Text, CharactersAreHeldBackUntilWhole) {
  TextAssembler assembler;
  EXPECT_EQ(assembler.add("a\xF0\x9F"), "a");
  EXPECT_EQ(assembler.add("\x99"), "");
  EXPECT_EQ(assembler.add("\x82\xFFz\xC3"), "🙂\uFFFDz");
  EXPECT_EQ(assembler.finish(), "\uFFFD");
}

}  // namespace
}  // namespace tauloop
