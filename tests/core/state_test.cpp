// What engines need of a stateful sampler, and the stages that only the CPU runs.

#include "support/examples.hpp"

#include <tauloop/controllers/adaptive_p.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/dry.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/filters/xtc.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace tauloop::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const std::vector<float> halving = logs({0.5, 0.25, 0.125, 0.125});

Sampler with_history() {
  Sampler sampler(pipeline_of({.controller = "thermostat", .penalty_window = 5, .dry = true}), 4,
                  {1});
  sampler.add_prompt(std::vector<Token>{1, 2, 3, 1, 2});
  return sampler;
}

std::vector<std::string> next_steps(Sampler& sampler, std::size_t count) {
  std::vector<std::string> steps;
  while (steps.size() < count) steps.push_back(bits_of(sampler.sample(halving)));
  return steps;
}

TEST(State, ForkingRollingBackAndLoadingAllGoOnAsAnUnbrokenRun) {
  Sampler sampler = with_history();
  next_steps(sampler, 10);
  const SequenceState mark = sampler.state();
  Sampler same = sampler.fork(0);
  Sampler other = sampler.fork(1);
  Sampler loaded(sampler.pipeline(), 4);
  loaded.load(sampler.save());

  const std::vector<std::string> unbroken = next_steps(sampler, 20);
  EXPECT_EQ(next_steps(same, 20), unbroken);
  EXPECT_NE(next_steps(other, 20), unbroken);
  EXPECT_EQ(next_steps(loaded, 20), unbroken);
  const SequenceState later = sampler.state();
  sampler.roll_back(mark);
  EXPECT_THROW(sampler.roll_back(later), InputError);
  EXPECT_EQ(next_steps(sampler, 20), unbroken);
}

TEST(State, DamagedOrForeignBytesAreRefused) {
  Sampler sampler = with_history();
  const std::vector<std::byte> saved = sampler.save();
  for (std::size_t i = 0; i < saved.size(); ++i) {
    std::vector<std::byte> damaged = saved;
    damaged[i] ^= std::byte{1} << i % 8;
    EXPECT_THROW(sampler.load(damaged), InputError);
    EXPECT_THROW(sampler.load(std::span(saved).first(i)), InputError);
  }
  EXPECT_EQ(sampler.save(), saved);
  const auto foreign = ThrowsMessage<InputError>(HasSubstr("another config"));
  EXPECT_THAT([&] { Sampler(sampler.pipeline(), 5).load(saved); }, foreign);
  EXPECT_THAT(
      [&] {
        Sampler(pipeline_of({.controller = "thermostat", .penalty_window = 6, .dry = true}), 4)
            .load(saved);
      },
      foreign);
  EXPECT_THAT(
      [] {
        Sampler(filters({{"top_p", 0.9}}), 4).load(Sampler(filters({{"top_p", 0.8}}), 4).save());
      },
      foreign);
  EXPECT_THAT(
      [] { Sampler(mirostat_v2({}), 4).load(Sampler(mirostat_v2({.eta = 0.5}), 4).save()); },
      foreign);
}

TEST(Speculation, GivesTheTokensOfPlainDecodingWhateverTheDraft) {
  Random random(1);
  Sampler plain = with_history();
  Sampler speculative = with_history();
  const std::vector<Logits> rows(4, halving);
  std::size_t longest = 0;
  for (int round = 0; round < 100; ++round) {
    const std::vector<Token> draft{static_cast<Token>(random() % 2),
                                   static_cast<Token>(random() % 3),
                                   static_cast<Token>(random() % 4)};
    const std::vector<Step> steps = speculative.verify(draft, rows);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      EXPECT_EQ(bits_of(steps[i]), bits_of(plain.sample(halving)));
      EXPECT_EQ(i + 1 < steps.size(), i < draft.size() && steps[i].token == draft[i]);
    }
    longest = std::max(longest, steps.size());
  }
  EXPECT_GE(longest, 3U);
}

TEST(Speculation, ADraftThatWasCutIsAlwaysRejected) {
  Sampler sampler(mirostat_v2({.eta = 0.001}, {{"min_p", 0.4}}), 4, {2});
  int zeros = 0;
  for (int i = 0; i < 600; ++i) {
    const double mu = sampler.state().control.mu;
    const std::vector<Step> steps =
        sampler.verify(std::vector<Token>{2}, std::vector<Logits>(2, halving));
    ASSERT_EQ(steps.size(), 1U);
    ASSERT_LT(steps[0].token, 2);
    EXPECT_DOUBLE_EQ(steps[0].mu, mu - 0.001 * (steps[0].surprise_bits - 3));
    zeros += steps[0].token == 0 ? 1 : 0;
  }
  EXPECT_NEAR(zeros, 400, 45);
}

TEST(Speculation, ABadRowUndoesTheWholeDraft) {
  Sampler sampler = with_history();
  const std::vector<std::byte> before = sampler.save();
  const std::vector<float> bad(4, NAN);
  const std::vector<std::uint32_t> only_three{8};
  EXPECT_THROW(sampler.verify(std::vector<Token>{3}, std::vector<Logits>{halving, bad},
                              std::vector<Mask>{only_three, {}}),
               RowError);
  EXPECT_EQ(sampler.save(), before);
}

TEST(Thermostat, IsMirostatV2BelowItsMaxSurprise) {
  Random random(2);
  Sampler ours(thermostat({.tau = 2}, {.max_surprise = 60}), 500, {1});
  Sampler v2(mirostat_v2({.tau = 2}), 500, {1});
  for (int i = 0; i < 100; ++i) {
    const std::vector<float> row = make_row(Shape::zipf, 500, random);
    EXPECT_EQ(ours.sample(row).token, v2.sample(row).token);
    EXPECT_EQ(ours.state(), v2.state());
  }
}

TEST(AdaptiveP, HoldsTheChosenProbabilityNearItsTarget) {
  for (const double target : {0.2, 0.35}) {
    Sampler sampler(Pipeline({}, std::make_shared<AdaptiveP>(target)), 4, {1});
    double sum = 0;
    for (int i = 0; i < 500; ++i) sum += std::exp2(-sampler.sample(halving).surprise_bits);
    EXPECT_NEAR(sum / 500, target, 0.04);
    EXPECT_THROW(sampler.set_tau(3), InputError);
  }
}

TEST(Xtc, FiresWithItsProbabilityApartFromTheDraw) {
  Sampler sampler(Pipeline({std::make_shared<Xtc>(0.3, 0.2)}), 4, {1});
  int fired = 0;
  int ones_when_fired = 0;
  for (int i = 0; i < 2000; ++i) {
    const Step step = sampler.sample(halving);
    fired += step.kept == 3 ? 1 : 0;
    ones_when_fired += step.kept == 3 && step.token == 1 ? 1 : 0;
  }
  EXPECT_NEAR(fired, 600, 80);
  EXPECT_NEAR(ones_when_fired, fired / 2.0, 50);
}

TEST(TokensByText, NeedTheVocabulary) {
  const std::vector<std::string> texts{" the", " The", ":", "a:\n"};
  const auto biasing = [](const TokenName& name) {
    return Pipeline({std::make_shared<LogitBias>(Biases{{name, -INFINITY}})});
  };
  EXPECT_THAT([&] { Sampler(biasing(" The"), 4); }, ThrowsMessage<InputError>(HasSubstr("' The'")));
  EXPECT_THAT([&] { biasing("Then").with_vocabulary(texts); },
              ThrowsMessage<InputError>(HasSubstr("no tokens of this vocabulary spell 'Then'")));
  EXPECT_THROW(Sampler(biasing(4), 4), InputError);
  EXPECT_EQ(biasing(" The").with_vocabulary(texts).stages()[0]->settings(),
            biasing(1).stages()[0]->settings());
  const Pipeline dry({std::make_shared<Dry>(DryOptions{.multiplier = 1, .breakers = {":", 0}})});
  EXPECT_EQ(dry.with_vocabulary(texts).stages()[0]->settings(),
            Dry({.multiplier = 1, .breakers = {0, 2, 3}}).settings());
}

}  // namespace
}  // namespace tauloop::test
