// Figures that can be checked against a textbook. coverage_test.cpp has the simulations.

#include <tauloop/experiments/statistics.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace tauloop {
namespace {

using Runs = std::vector<Observation>;

/// A row of values for each prompt, with a value for each seed.
Runs runs_of(const std::vector<std::vector<double>>& rows, bool deterministic = false) {
  Runs runs;
  for (std::size_t prompt = 0; prompt < rows.size(); ++prompt) {
    for (std::size_t seed = 0; seed < rows[prompt].size(); ++seed)
      runs.push_back({prompt, seed, rows[prompt][seed], deterministic});
  }
  return runs;
}

TEST(Statistics, RunningMeansAndLines) {
  EXPECT_THAT(running_mean(std::vector<double>{2, 4, 9}), testing::ElementsAre(2, 3, 5));
  const Line line = fit_line(std::vector<double>{0, 1, 2}, std::vector<double>{1, 3, 2});
  EXPECT_DOUBLE_EQ(line.intercept, 1.5);
  EXPECT_DOUBLE_EQ(line.slope, 0.5);
  EXPECT_DOUBLE_EQ(line.correlation, 0.5);
}

TEST(Statistics, AnIntervalIsStudentsOverThePromptsMeans) {
  const Estimate made = estimate(runs_of({{0, 2}, {2, 2, NAN}, {5, 1}}));
  EXPECT_EQ(made.runs, 6U);
  EXPECT_EQ(made.prompts, 3U);
  EXPECT_DOUBLE_EQ(made.mean, 2);
  EXPECT_NEAR(made.high - 2, 4.302653 / std::sqrt(3), 1e-5);  // t(0.975) at 2 degrees of freedom.
  EXPECT_NEAR(2 - made.low, made.high - 2, 1e-12);
  EXPECT_EQ(estimate(runs_of({{1}, {2}, {3}}), {.low = 0}).low, 0);
}

TEST(Statistics, CopiesOfARunAddNoCertainty) {
  for (const Scale scale : {Scale{}, share_scale}) {
    std::vector<std::vector<double>> rows{{1}, {0}, {1}, {1}, {0}};
    const Estimate once = estimate(runs_of(rows, true), scale);
    for (std::vector<double>& row : rows) row.resize(50, row[0]);
    const Estimate copied = estimate(runs_of(rows, true), scale);
    EXPECT_NEAR(copied.low, once.low, 1e-12);
    EXPECT_NEAR(copied.high, once.high, 1e-12);
  }
  // Nor where every run has the same outcome.
  const Runs never = runs_of(std::vector(5, std::vector<double>(50)), true);
  EXPECT_NEAR(estimate(never, share_scale).high, 0.43448, 1e-5);  // Wilson's, for 0 of 5.
}

TEST(Statistics, WithOnePromptTheIntervalIsOverTheSeeds) {
  EXPECT_NEAR(estimate(runs_of({{1, 2, 3}})).high - 2, 4.302653 / std::sqrt(3), 1e-5);
  EXPECT_TRUE(std::isnan(estimate(runs_of({{1}})).low));
  EXPECT_TRUE(std::isnan(estimate(runs_of({{1, 1, 1}}, true)).low)) << "nothing was drawn";
  const Estimate share = estimate(runs_of({{1, 1, 1, 0, 0, 0, 0, 0, 0, 0}}), share_scale);
  EXPECT_NEAR(share.low, 0.10779, 1e-5);  // Wilson's, for 3 of 10.
  EXPECT_NEAR(share.high, 0.60322, 1e-5);
}

TEST(Statistics, ADifferenceIsThePairedTTest) {
  // The prompts differ far more than the samplers do. The differences are 1, 2, 3 and 4.
  const Runs ours = runs_of({{11}, {52}, {103}, {24}, {999}});
  const Estimate made = estimate_difference(ours, runs_of({{10}, {50}, {100}, {20}}));
  EXPECT_EQ(made.prompts, 4U) << "the baseline lacks the last";
  EXPECT_DOUBLE_EQ(made.mean, 2.5);
  EXPECT_NEAR(made.low, 0.445740, 1e-5);
  EXPECT_NEAR(made.p_value, 0.030466, 1e-5);
  EXPECT_EQ(estimate_difference(ours, ours).p_value, 1);
}

TEST(Statistics, EqualOutcomesOnAFewPromptsDoNotProveEquality) {
  const Runs never = runs_of(std::vector(20, std::vector<double>{0}));
  const Estimate made = estimate_difference(never, never, share_scale);
  EXPECT_NEAR(made.high, 0.16113, 1e-5);  // Wilson's, for 0 of 20.
  EXPECT_EQ(made.p_value, 1);

  // Nor does one run that differs make the interval much narrower.
  std::vector<std::vector<double>> rows(20, std::vector<double>(8));
  const Runs baseline = runs_of(rows);
  rows[0][0] = 1;
  EXPECT_GT(estimate_difference(runs_of(rows), baseline, share_scale).high, 0.8 * made.high);
}

TEST(Statistics, HolmsCorrection) {
  EXPECT_THAT(holm_adjusted(std::vector<double>{0.04, NAN, 0.01, 0.03, 0.6}),
              testing::Pointwise(testing::NanSensitiveDoubleEq(),
                                 std::vector<double>{0.09, NAN, 0.04, 0.09, 0.6}));
}

}  // namespace
}  // namespace tauloop
