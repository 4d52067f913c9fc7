#include "support/examples.hpp"

#include <tauloop/core/batch_sampler.hpp>

#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>

namespace tauloop::test {
namespace {

TEST(Soak, MemoryStaysFlatOverTenMillionStepsOfComingAndGoing) {
  constexpr int slots = 50;
  constexpr std::size_t size = 16;
  Random random(1);
  std::vector<Pipeline> pipelines(200);
  for (Pipeline& pipeline : pipelines) pipeline = pipeline_of(random_chain(size, random, true));
  const std::vector<float> logits = make_row(Shape::gaussian, slots * size, random);
  BatchSampler batch({.vocab_size = size, .slots = slots, .threads = 1});
  std::vector<BatchRow> rows;
  const auto join = [&](int slot) {
    batch.join(slot, {.pipeline = pipelines[random() % pipelines.size()],
                      .seed = {random()},
                      .history = random_prompt(size, random),
                      .statistics = false});
  };
  for (int slot = 0; slot < slots; ++slot) {
    join(slot);
    rows.push_back({slot});
  }

  std::vector<std::size_t> in_use(10);
  int drawn = 0;
  for (std::size_t& bytes : in_use) {
    for (int step = 0; step < 1'000'000 / slots; ++step) {
      for (const RowResult& result :
           batch.sample(rows, {logits.data(), Dtype::float32, slots, size}))
        drawn += result.status == RowStatus::ok ? 1 : 0;
      batch.leave(step % slots);
      join(step % slots);
    }
    bytes = mallinfo2().uordblks + mallinfo2().hblkhd;
  }
  EXPECT_EQ(drawn, 10'000'000);
  // A leak of one byte for each of the 180,000 later requests would show.
  EXPECT_LT(*std::ranges::max_element(in_use), in_use.front() + 100'000);
}

}  // namespace
}  // namespace tauloop::test
