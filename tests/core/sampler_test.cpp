#include "support/examples.hpp"

#include <tauloop/core/sampler.hpp>

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace tauloop::test {
namespace {

const std::vector<float> halves = logs({0.5, 0.25, 0.125, 0.125});

/// How many standard deviations a chi-square statistic lies above its mean (Wilson-Hilferty), with
/// neighbouring bins pooled until each expects 10.
double chi_square_score(const std::vector<int>& seen, const std::vector<double>& logs, int draws) {
  double statistic = 0;
  double freedom = -1;
  double expected = 0;
  double observed = 0;
  for (std::size_t i = 0; i < seen.size(); ++i) {
    expected += draws * std::exp(logs[i]);
    observed += seen[i];
    if (logs[i] == -INFINITY && seen[i] > 0) return INFINITY;
    if (expected < 10) continue;
    statistic += (observed - expected) * (observed - expected) / expected;
    ++freedom;
    expected = observed = 0;
  }
  return (std::cbrt(statistic / freedom) - 1 + 2 / (9 * freedom)) / std::sqrt(2 / (9 * freedom));
}

TEST(Thresholds, HoldWhereRoundingHidesTheirDistanceFromTheTopLogit) {
  for (const auto& [logit, temperature] : {std::pair(1e24F, 1.0), {1.0F, 1e-38}}) {
    const std::vector<float> tied(4, logit);  // Each has a probability of 1/4.
    const auto kept = [&, heat = temperature](const char* stage, double value) {
      return Sampler(filters({{"temperature", heat}, {stage, value}}), 4).sample(tied).kept;
    };
    EXPECT_EQ(kept("epsilon_cutoff", 0.3), 1);
    EXPECT_EQ(kept("epsilon_cutoff", 0.2), 4);
    EXPECT_EQ(kept("top_a", 5), 1);
    EXPECT_EQ(kept("xtc", 0.3), 4);
    EXPECT_EQ(kept("xtc", 0.2), 1);
  }
}

TEST(Draws, FollowTheSampledDistribution) {
  Random random(3);
  const std::vector<float> row = make_row(Shape::zipf, 1500, random);
  constexpr int draws = 40'000;
  for (const Links& links : {Links{}, Links{{"temperature", 1.7}}, Links{{"top_k", 30}},
                             Links{{"temperature", 2}, {"top_p", 0.9}}, Links{{"min_p", 0.001}}}) {
    Sampler sampler(filters(links), 1500, {11});
    std::vector<int> seen(row.size());
    for (int i = 0; i < draws; ++i) ++seen[static_cast<std::size_t>(sampler.sample_token(row))];
    reference::Chain chain;
    chain.links = links;
    EXPECT_LT(
        std::abs(chi_square_score(seen, reference::run(chain, 0, row).value().sampled, draws)), 4)
        << describe(chain);
    chain.links.push_back({"temperature", 1.3});
    EXPECT_GT(chi_square_score(seen, reference::run(chain, 0, row).value().sampled, draws), 4)
        << "the test is blind";
  }
}

TEST(Draws, TheEndsOfTheRandomRangeGiveAllowedTokens) {
  const std::vector<float> row{-INFINITY, 0, -INFINITY};
  Sampler sampler({}, 3);
  sampler.prepare(row);
  EXPECT_EQ(sampler.draw(0), 1);
  EXPECT_EQ(sampler.draw(UINT64_MAX), 1);
  const std::vector<float> pair{-INFINITY, 0, -90, 0, -90};
  Sampler wider({}, 5);
  wider.prepare(pair);
  EXPECT_EQ(wider.draw(0), 1);
  EXPECT_EQ(wider.draw(UINT64_MAX), 3);
}

TEST(Sampler, StatisticsDoNotChangeTheTokens) {
  Random random(4);
  for (int number = 0; number < 50; ++number) {
    Sampler with(pipeline_of(random_chain(700, random)), 700, {random()});
    Sampler without = with;
    for (int i = 0; i < 5; ++i) {
      const std::vector<float> row = make_row(Shape::zipf, 700, random);
      EXPECT_EQ(with.sample(row).token, without.sample_token(row));
    }
    EXPECT_EQ(with.state(), without.state());
  }
}

TEST(Sampler, PreparingTwiceMovesMuOnce) {
  Sampler sampler(mirostat_v2({.tau = 1.25, .eta = 0.5}), 4);
  sampler.prepare(halves);
  const Token first = sampler.draw();
  sampler.prepare(halves);
  EXPECT_EQ(sampler.draw(), first);
  Sampler moved = std::move(sampler);
  EXPECT_NEAR(moved.accept(0).mu, 2.625, 1e-6);
  EXPECT_THROW(moved.accept(0), InputError);
}

TEST(Sampler, APromptMovesNothingAndResetStartsAfresh) {
  Sampler sampler(mirostat_v2({}), 4, {5});
  const SequenceState fresh = sampler.state();
  sampler.add_prompt(std::vector<Token>{1, 2, 3});
  EXPECT_EQ(sampler.state(), fresh);
  sampler.sample(halves);
  EXPECT_NE(sampler.state(), fresh);
  sampler.reset({5});
  EXPECT_EQ(sampler.state(), fresh);
}

TEST(Sampler, RefusesBadArguments) {
  EXPECT_THROW(Sampler({}, 0), InputError);
  EXPECT_THROW(Sampler({}, max_vocab_size + 1), InputError);
  EXPECT_THROW(Sampler({}, 5).sample(halves), InputError);
  const std::vector<float> row(40);
  EXPECT_THROW(Sampler({}, 40).sample(row, std::vector<std::uint32_t>{1}), InputError);
  for (const double bad : {-2.0, double{NAN}, double{INFINITY}}) {
    for (const char* name : {"temperature", "top_p", "min_p"})
      EXPECT_THROW(filters({{name, bad}}), InputError);
    EXPECT_THROW(mirostat_v2({.tau = bad}), InputError);
    EXPECT_THROW(mirostat_v1({.eta = bad}), InputError);
  }
  EXPECT_THROW(mirostat_v2({.mu_min = 2, .mu_max = 1}), InputError);
}

TEST(Sampler, TheLargestVocabularyDoesNotOverflow) {
  const std::vector<float> row(max_vocab_size, 1.5F);
  Sampler sampler(filters({{"top_p", 0.5}}), max_vocab_size);
  const Step step = sampler.sample(row);
  EXPECT_EQ(step.kept, 500'000);
  EXPECT_NEAR(step.surprise_bits, std::log2(1e6), 1e-9);
}

class Custom final : public Stage {
 public:
  explicit Custom(std::function<void(Candidates&)> body) : body_(std::move(body)) {}
  std::string_view name() const override { return "custom"; }
  void apply(Candidates& candidates) const override { body_(candidates); }
  bool reads_history() const override { return true; }

 private:
  std::function<void(Candidates&)> body_;
};

std::vector<double> after(Compose compose, const std::function<void(Candidates&)>& body) {
  Sampler sampler(Pipeline({std::make_shared<Custom>(body)}, nullptr, compose), 4);
  std::vector<double> probabilities(4);
  sampler.prepare(halves);
  sampler.probabilities(probabilities);
  for (double& probability : probabilities) probability = std::round(probability * 1000) / 1000;
  return probabilities;
}

TEST(OwnStage, ThinningComposesWithLaterCuts) {
  const auto drop_top_then_cut = [](int k) {
    return [k](Candidates& candidates) {
      candidates.keep_only(candidates.survivors().subspan(1));
      candidates.cut(Cut::first(k));
    };
  };
  EXPECT_EQ(after(Compose::sequential, drop_top_then_cut(2)),
            (std::vector<double>{0, 0.667, 0.333, 0.0}));
  EXPECT_EQ(after(Compose::intersection, drop_top_then_cut(3)),
            (std::vector<double>{0, 0.667, 0.333, 0.0}));
  EXPECT_EQ(after(Compose::intersection, drop_top_then_cut(1)), (std::vector<double>{0, 1, 0, 0}));
  EXPECT_EQ(after(Compose::intersection, [](Candidates& c) { c.keep_only({}); }),
            (std::vector<double>{1, 0, 0, 0}));
}

TEST(OwnStage, EditsReorderSurvivorsAndReviveNothing) {
  EXPECT_EQ(after(Compose::intersection,
                  [](Candidates& candidates) {
                    candidates.cut(Cut::first(3));
                    candidates.set_logit(3, 9);
                    candidates.set_logit(2, 0);
                    candidates.cut(Cut::first(2));
                  }),
            (std::vector<double>{0.333, 0, 0.667, 0.0}));
  EXPECT_THROW(after(Compose::intersection,
                     [](Candidates& candidates) {
                       for (Token token = 0; token < 4; ++token)
                         candidates.set_logit(token, -INFINITY);
                     }),
               RowError);
}

TEST(OwnStage, SeesTheHistoryAndLeavesTheModelDistributionAlone) {
  const auto ban_seen = std::make_shared<Custom>([](Candidates& candidates) {
    for (const Token token : candidates.history()) candidates.set_logit(token, -INFINITY);
    candidates.apply_temperature(0);
  });
  Sampler sampler(Pipeline({ban_seen}), 4);
  sampler.add_prompt(std::vector<Token>{0});
  EXPECT_NEAR(sampler.sample(halves).surprise_bits, 2, 1e-6);
  Sampler fork = sampler;
  EXPECT_EQ(sampler.sample(halves).token, 2);
  EXPECT_EQ(fork.sample(halves).token, 2);
}

}  // namespace
}  // namespace tauloop::test
