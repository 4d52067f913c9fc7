// Small sequences whose figures can be worked on paper.

#include "study/search.hpp"

#include <tauloop/experiments/metrics.hpp>
#include <tauloop/experiments/text_statistics.hpp>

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

Trace trace_of(const Tokens& tokens, const Numbers& surprises = {}) {
  Trace trace;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const double bits = surprises.empty() ? 3 : surprises[i];
    trace.steps.push_back({{tokens[i], 1, bits, bits / 2}, bits / 4});
    trace.texts.emplace_back(" word");
  }
  return trace;
}

TEST(Metrics, OfATrace) {
  const Trace trace = trace_of({1, 0, 1, 0, 1, 1}, {1, 2, 3, 4, 5, 9});
  FinishedRun run(trace);
  EXPECT_THAT(json_of(measure(run)), testing::HasSubstr(R"("tau_miss_bits":null)"));
  run.target = {.tau = 3};
  const Measures measures = measure(run);
  EXPECT_EQ(measures[column::cross_entropy], 4);
  EXPECT_EQ(measures[column::perplexity], 16);
  EXPECT_EQ(measures[column::tau_miss], 1);
  EXPECT_EQ(measures[column::drift], 5.5);
  EXPECT_DOUBLE_EQ(measures["distinct_2"], 0.6);
  run.target = {3, Distribution::sampled};
  EXPECT_EQ(measure(run)[column::tau_miss], -1);
}

TEST(Metrics, OutcomesAreOfGeneratedTextsAlone) {
  const Trace trace = trace_of({1, 2});
  const std::vector<std::string> answers{"Rome", "Paris"};
  FinishedRun run(trace);
  run.answers = answers;
  for (const char* name : {column::entropy, column::ended, column::correct})
    EXPECT_TRUE(std::isnan(measure(run)[name])) << name;
  run.reply = {"It is Paris.", Finish::stop};
  EXPECT_EQ(measure(run)[column::entropy], 0.75);
  EXPECT_EQ(measure(run)[column::ended], 1);
  EXPECT_EQ(measure(run)[column::correct], 1);
  run.reply = {"It is Lyon", Finish::length};
  EXPECT_EQ(measure(run)[column::ended], 0);
  EXPECT_EQ(measure(run)[column::correct], 0);
}

TEST(Metrics, ATextIsLoopingOnlyIfItWasCutOffInItsLoop) {
  Tokens phrase;
  Tokens numbered;  // No ending repeats exactly, since each item has a new number.
  for (Token i = 0; i < 200; ++i) {
    phrase.push_back(i % 7);
    numbered.push_back(i % 40 == 0 ? 1000 + i : i % 40);
  }
  for (const Tokens& tokens : {phrase, numbered}) {
    const Trace trace = trace_of(tokens);
    FinishedRun run(trace);
    run.reply = {"", Finish::length};
    EXPECT_EQ(measure(run)[column::looped], 1);
    run.reply = {"", Finish::end_of_text};
    EXPECT_EQ(measure(run)[column::looped], 0);
  }
  std::iota(phrase.end() - 30, phrase.end(), 1000);
  EXPECT_EQ(measure(FinishedRun(trace_of(phrase)))[column::looped], 0) << "it got out";
}

double found(const Match& match, double (*cross_entropy)(double)) {
  study::Search search(match);
  while (!search.done()) search.record(cross_entropy(std::stod(search.value())));
  return std::stod(search.value());
}

TEST(Search, FindsTheValueOnEitherScaleAndStopsAtTheRangesEnd) {
  EXPECT_NEAR(found({"top_p", 3, 0, 1}, [](double p) { return 6 * p * p; }), std::sqrt(0.5), 0.005);
  EXPECT_NEAR(found({"min_p", 3, 1, 1e-6}, [](double p) { return -std::log10(p); }), 1e-3, 1e-5);
  EXPECT_EQ(found({"top_k", 5, 1, 65'536, 8, true}, [](double k) { return std::log2(k); }), 32);
  EXPECT_EQ(found({"top_p", 30, 0, 1}, [](double p) { return 6 * p; }), 1);
}

}  // namespace
}  // namespace tauloop
