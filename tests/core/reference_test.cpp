// The tuned path against the slow reference, and against itself on every instruction set.

#include "support/examples.hpp"

#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/core/sampler.hpp>

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tauloop::test {
namespace {

struct Example {
  std::vector<bool> allowed;
  std::vector<std::uint32_t> mask;
  TypedRow row;
};

Example random_example(std::size_t size, Random& random) {
  std::vector<float> row = make_row(static_cast<Shape>(random() % shape_count), size, random);
  for (const float special : {INFINITY, INFINITY, NAN}) {
    if (random() % 25 == 0) row[random() % size] = special;
  }
  std::vector<bool> allowed;
  if (random() % 4 == 0) {
    const auto one_in = 2 + random() % 20;
    for (std::size_t i = 0; i < size; ++i) allowed.push_back(random() % one_in == 0);
  }
  row.resize(size + random() % 3, NAN);  // Padding.
  Example example{allowed, mask_of(allowed), TypedRow(row, static_cast<Dtype>(random() % 3))};
  return example;
}

void expect_same_distribution(Sampler& sampler, const reference::Result& expected, Random& random) {
  std::vector<double> probabilities(expected.sampled.size());
  sampler.probabilities(probabilities);
  const std::uint64_t bits = random();
  const auto drawn = static_cast<std::size_t>(sampler.draw(bits));
  double variation = 0;
  double before = 0;
  for (std::size_t i = 0; i < probabilities.size(); ++i) {
    variation += std::abs(probabilities[i] - std::exp(expected.sampled[i])) / 2;
    if (i < drawn) before += std::exp(expected.sampled[i]);
  }
  EXPECT_LT(variation, 1e-6);
  const double point = std::ldexp(static_cast<double>(bits), -64);
  EXPECT_GT(expected.sampled[drawn], -INFINITY);
  EXPECT_LT(before, point + 1e-6);
  EXPECT_GT(before + std::exp(expected.sampled[drawn]), point - 1e-6);
}

class AgainstReference : public testing::TestWithParam<std::size_t> {};

TEST_P(AgainstReference, EveryChainAgrees) {
  const std::size_t size = GetParam();
  Random random(size);
  int compared = 0;
  const int chains = size < 2000 ? 250 : static_cast<int>(1'000'000 / size) + 2;
  for (int number = 0; number < chains; ++number) {
    const reference::Chain chain = random_chain(size, random, true);
    SCOPED_TRACE(describe(chain));
    Sampler sampler(pipeline_of(chain), static_cast<int>(size), {random()});
    std::vector<Token> history = random_prompt(size, random);
    sampler.add_prompt(history);
    for (int repeat = 0; repeat < 3; ++repeat) {
      const Example example = random_example(size, random);
      const SequenceState before = sampler.state();
      const std::vector<float> real(example.row.values.begin(),
                                    example.row.values.begin() + static_cast<long>(size));
      const auto expected =
          reference::run(chain, before.control.mu, real, example.allowed, history);
      if (!expected) {
        EXPECT_THROW(sampler.sample(example.row.logits(), example.mask), RowError);
        EXPECT_EQ(sampler.state(), before);
        continue;
      }
      if (expected->borderline) continue;
      ++compared;
      sampler.prepare(example.row.logits(), example.mask);
      expect_same_distribution(sampler, *expected, random);
      double entropy = 0;
      for (const double log : expected->sampled)
        entropy -= std::isinf(log) ? 0 : std::exp(log) * log;
      EXPECT_NEAR(sampler.entropy_bits(), entropy / std::numbers::ln2, 1e-4);
      const Step step = sampler.accept(sampler.draw());
      const auto token = static_cast<std::size_t>(step.token);
      history.push_back(step.token);
      ASSERT_EQ(step.kept, expected->kept);
      EXPECT_NEAR(step.surprise_bits, -expected->model[token] / std::numbers::ln2, 1e-5);
      EXPECT_NEAR(step.sampled_surprise_bits, -expected->sampled[token] / std::numbers::ln2, 1e-5);
      if (!chain.controller.empty()) {
        EXPECT_NEAR(step.mu,
                    reference::next_mu(chain, before.control.mu, *expected, step.token,
                                       before.control.own[0], before.control.own[1]),
                    1e-5);
      }
    }
  }
  EXPECT_GE(compared, chains) << "too many rows were bad or borderline for this to test much";
}

INSTANTIATE_TEST_SUITE_P(Sizes, AgainstReference,
                         testing::Values(1, 2, 7, 63, 64, 65, 511, 513, 1000, 4099, 50'257,
                                         262'144));

TEST(Reference, RefusesANameThatItDoesNotKnow) {
  for (const reference::Chain& chain :
       {reference::Chain{.links = {{"top_q", 1}}}, reference::Chain{.controller = "autopilot"}}) {
    EXPECT_THROW(reference::run(chain, 0, {0, 1}), std::invalid_argument);
    EXPECT_THROW(pipeline_of(chain), std::invalid_argument);
  }
}

constexpr int wide_size = 20'011;

/// Steps of a top-p that keeps thousands of tokens, from rows with a long tail. Every other row is
/// rounded, so that the cut falls among ties.
std::vector<std::string> run_wide_top_p(bool after_top_k) {
  Random random(11);
  std::vector<std::string> steps;
  for (int number = 0; number < 40; ++number) {
    std::vector<float> row =
        make_row(number % 4 < 2 ? Shape::zipf : Shape::gaussian, wide_size, random);
    if (number % 2 == 1)
      for (float& logit : row) logit = std::round(logit * 16) / 16;
    *std::ranges::min_element(row) -= 100;  // Top-p drops this token too, so top-k changes nothing.
    reference::Chain chain{.links = {{"top_p", 1 - std::pow(0.1, 1 + number % 5 * 0.75)}}};
    if (after_top_k) chain.links.insert(chain.links.begin(), {"top_k", wide_size - 1});
    Sampler sampler(pipeline_of(chain), wide_size, {random()});
    for (int repeat = 0; repeat < 5; ++repeat) steps.push_back(bits_of(sampler.sample(row)));
  }
  return steps;
}

// The reference cannot judge these: so far down the tail, some token is always within rounding
// error of the cut. After another cut, top-p lists every token that it keeps instead of sampling.
TEST(WideTopP, GivesWhatListingEveryTokenGives) {
  EXPECT_EQ(run_wide_top_p(false), run_wide_top_p(true));
}

/// Steps of Mirostat v1 with a fixed mu, which rises from row to row until every token is kept.
std::vector<Step> run_wide_mirostat(Distribution feedback) {
  Random random(13);
  std::vector<Step> steps;
  for (int number = 0; number < 600; ++number) {
    std::vector<float> row = make_row(Shape::zipf, wide_size, random);
    if (number % 2 == 1)
      for (float& logit : row) logit = std::round(logit * 16) / 16;
    if (number % 5 == 0) std::fill_n(row.begin(), wide_size / 3, -INFINITY);
    const TypedRow typed(row, static_cast<Dtype>(number % 3));
    const MuOptions options{.eta = 0, .feedback = feedback, .mu_init = 12 + number / 50.0};
    Sampler sampler(Pipeline({}, std::make_shared<MirostatV1>(options)), wide_size, {random()});
    steps.push_back(sampler.sample(typed.logits()));
  }
  return steps;
}

// Only with feedback from the model's distribution does a wide cut list a band, and not every token
// that it keeps. With a fixed mu, the feedback changes nothing else.
TEST(WideMirostat, GivesWhatListingEveryTokenGives) {
  const std::vector<Step> banded = run_wide_mirostat(Distribution::model);
  const std::vector<Step> listed = run_wide_mirostat(Distribution::sampled);
  for (std::size_t i = 0; i < banded.size(); ++i) ASSERT_EQ(bits_of(banded[i]), bits_of(listed[i]));
  const auto is_wide = [](const Step& step) {
    return step.kept > wide_size / 4 && step.kept < wide_size;
  };
  EXPECT_GT(std::ranges::count_if(banded, is_wide), 100);
}

std::vector<std::string> run_examples() {
  Random random(7);
  std::vector<std::string> steps = run_wide_top_p(false);
  for (const Step& step : run_wide_mirostat(Distribution::model)) steps.push_back(bits_of(step));
  for (int number = 0; number < 300; ++number) {
    const std::size_t size = 1 + random() % (number % 20 == 0 ? 40'000 : 1500);
    Sampler sampler(random_pipeline(size, random, true), static_cast<int>(size), {random()});
    for (int repeat = 0; repeat < 3; ++repeat) {
      const Example example = random_example(size, random);
      try {
        steps.push_back(bits_of(sampler.sample(example.row.logits(), example.mask)));
      } catch (const RowError& error) {
        steps.emplace_back(error.what());
      }
    }
  }
  return steps;
}

TEST(InstructionSets, AllGiveTheSameBits) {
  const std::vector<std::string> best = run_examples();
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  // Where the build has one instruction set, there is nothing to compare.
  if (std::popcount(static_cast<std::uint64_t>(HWY_TARGETS)) == 1) GTEST_SKIP();
  ASSERT_GE(targets.size(), 2U);
  for (const std::int64_t target : targets) {
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().Update(target);
    EXPECT_EQ(run_examples(), best) << hwy::TargetName(target);
    RecordProperty(hwy::TargetName(target), "compared");
  }
  hwy::SetSupportedTargetsForTest(0);
  hwy::GetChosenTarget().DeInit();
}

}  // namespace
}  // namespace tauloop::test
