#include <tauloop/configs/config.hpp>
#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/core/sampler.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace {

TEST(Docs, TheLibrarysExamplesRun) {
  const int vocab_size = 3;
  const std::vector<float> logits{-20, 20, 0};
  std::vector<tauloop::Token> prompt{2};
#include "embedding_examples.inc"
  EXPECT_EQ(step.token, 1);
  EXPECT_EQ(prompt, (std::vector<tauloop::Token>{2, 1}));
  EXPECT_EQ(tauloop::Sampler(mine.pipeline(), vocab_size).sample(logits).kept, 2);
}

TEST(Docs, TheRecipesControllerHoldsItsTargetAndSurvivesASave) {
  const int vocab_size = 1000;
  std::vector<float> logits(vocab_size);
  for (std::size_t rank = 0; rank < logits.size(); ++rank)
    logits[rank] = -1.1F * std::log(static_cast<float>(rank) + 1);  // Zipf's law: 6.9 bits.
#include "recipes_examples.inc"
  double total = 0;
  for (int step = 0; step < 2000; ++step) total += sampler.sample(logits).surprise_bits;
  EXPECT_NEAR(total / 2000, 4, 0.05);

  tauloop::Sampler restored(pipeline, vocab_size);
  restored.load(sampler.save());
  for (int step = 0; step < 100; ++step)
    ASSERT_EQ(restored.sample(logits).token, sampler.sample(logits).token);
}

}  // namespace
