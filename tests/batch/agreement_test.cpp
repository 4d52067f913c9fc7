// The back end under test against a Sampler, bit for bit, on rows chosen to be hard.

#include "batch/device.hpp"
#include "support/examples.hpp"

#include <tauloop/core/sampler.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tauloop::test {
namespace {

struct Case {
  Pipeline pipeline;
  std::vector<float> row;
  std::vector<bool> allowed = {};
  int logprobs = 0;
  Distribution logprobs_of = Distribution::model;
  bool statistics = true;
  std::vector<Token> prompt = {};
};

void expect_row(const Case& example, const TypedRow& row, Sampler& sampler,
                const RowResult& result) {
  const std::vector<std::uint32_t> mask = mask_of(example.allowed);
  try {
    sampler.prepare(row.logits(), mask);
  } catch (const RowError& error) {
    EXPECT_EQ(result.status, error.status());
    return;
  }
  ASSERT_EQ(result.status, RowStatus::ok);
  std::vector<Logprob> room(static_cast<std::size_t>(example.logprobs));
  EXPECT_TRUE(std::ranges::equal(result.logprobs, sampler.top_logprobs(example.logprobs_of, room)));
  Step step = sampler.accept(sampler.draw());
  if (!example.statistics) {
    step.kept = 0;
    step.surprise_bits = step.sampled_surprise_bits = NAN;
  }
  EXPECT_EQ(bits_of(result.step), bits_of(step));
}

/// Runs the cases as one batch for two steps, in rows that are padded with NaN and start unaligned.
void expect_agreement(const std::vector<Case>& cases, Dtype dtype) {
  const std::size_t size = cases[0].row.size();
  const std::size_t stride = size + 1 + size % 2;
  const int count = static_cast<int>(cases.size());
  BatchSampler batch = make_batch_sampler(
      {.vocab_size = static_cast<int>(size), .slots = count, .logprobs = max_logprobs});
  std::vector<Sampler> samplers;
  std::vector<TypedRow> typed;
  std::vector<BatchRow> rows;
  std::vector<std::uint8_t> bytes((cases.size() * stride - stride + size + 1) * size_of(dtype),
                                  0xFF);
  std::vector<std::uint32_t> masks(cases.size() * mask_words(size));
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Case& example = cases[i];
    rows.push_back({.slot = count - 1 - static_cast<int>(i), .masked = !example.allowed.empty()});
    batch.join(rows[i].slot, {.pipeline = example.pipeline,
                              .seed = {size, i},
                              .history = example.prompt,
                              .statistics = example.statistics,
                              .logprobs = example.logprobs,
                              .logprobs_of = example.logprobs_of});
    samplers.emplace_back(example.pipeline, static_cast<int>(size), Seed{size, i})
        .add_prompt(example.prompt);
    typed.emplace_back(example.row, dtype);
    std::memcpy(&bytes[(1 + i * stride) * size_of(dtype)], typed[i].logits().data,
                size * size_of(dtype));
    std::ranges::copy(mask_of(example.allowed), &masks[i * mask_words(size)]);
  }
  const DeviceArray device_bytes(bytes);
  const DeviceArray device_masks(masks);
  const BatchLogits logits{device_bytes.data() + size_of(dtype),
                           dtype,
                           count,
                           stride,
                           device_masks.data(),
                           mask_words(size)};
  for (int step = 0; step < 2; ++step) {
    const std::span<const RowResult> results = batch.sample(rows, logits);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "size " << size << ", row " << i << ", step " << step);
      expect_row(cases[i], typed[i], samplers[i], results[i]);
      EXPECT_EQ(batch.state(rows[i].slot), samplers[i].state());
    }
  }
  EXPECT_TRUE(device_bytes.read() == bytes) << "the logits were written to";
}

class Agreement : public testing::TestWithParam<std::size_t> {};

TEST_P(Agreement, OnMixedBatches) {
  const std::size_t size = GetParam();
  Random random(size + 1);
  for (const Dtype dtype : {Dtype::float32, Dtype::float16, Dtype::bfloat16}) {
    std::vector<Case> cases(size > 100'000 ? 2 : size > 10'000 ? 8 : 40);
    for (Case& example : cases) {
      example.pipeline = random_pipeline(size, random);
      example.row = make_row(static_cast<Shape>(random() % shape_count), size, random);
      for (const float special : {INFINITY, NAN}) {
        if (random() % 15 == 0) example.row[random() % size] = special;
      }
      const bool masked = random() % 4 == 0;
      while (masked && example.allowed.size() < size) example.allowed.push_back(random() % 3 == 0);
      example.logprobs = random() % 3 == 0 ? 1 + static_cast<int>(random() % 20) : 0;
      example.logprobs_of = static_cast<Distribution>(random() % 2);
      example.statistics = random() % 4 != 0;
      example.prompt = random_prompt(size, random);
    }
    expect_agreement(cases, dtype);
  }
}

INSTANTIATE_TEST_SUITE_P(Sizes, Agreement,
                         testing::Values(1, 2, 9, 33, 1000, 4097, 20'011, 50'257, 128'256,
                                         262'144));

constexpr std::size_t wide = 30'001;

std::vector<Case> under_every_cut(const std::vector<float>& row) {
  return {{filters({{"top_k", 50}, {"top_p", 0.9}}, Compose::sequential),
           row,
           {},
           3,
           Distribution::sampled},
          {filters({{"top_k", 9000}}), row},
          {filters({{"top_p", 0.999}}), row},
          {filters({{"temperature", 0}}), row, {}, 2},
          {mirostat_v1({}), row},
          {mirostat_v2({.tau = 7}), row}};
}

TEST(HardRows, TiesAcrossTheCut) {
  Random random(1);
  expect_agreement(under_every_cut(make_row(Shape::few_values, wide, random)), Dtype::float32);
  expect_agreement(under_every_cut(make_row(Shape::equal, wide, random)), Dtype::float16);
}

TEST(HardRows, Bfloat16FullOfDuplicates) {
  Random random(2);
  std::vector<float> row(wide);
  for (float& logit : row) logit = std::normal_distribution(-100.0F, 1.5F)(random);
  expect_agreement(under_every_cut(row), Dtype::bfloat16);
}

TEST(HardRows, ZerosOfBothSignsJustAboveTheCut) {
  Random random(6);
  std::vector<float> row(wide);
  for (float& logit : row) logit = std::uniform_real_distribution(-1e-3F, -1e-6F)(random);
  for (std::size_t token = 0; token < 20; ++token) row[token * 97] = token % 2 == 0 ? 0.0F : -0.0F;
  row[1] = 1;
  expect_agreement(under_every_cut(row), Dtype::float32);
}

TEST(HardRows, HalfTheRowFarBelow) {
  Random random(3);
  std::vector<float> row(wide);
  for (float& logit : row)
    logit = std::normal_distribution(random() % 2 == 0 ? -500.0F : 0.0F, 1.0F)(random);
  expect_agreement(under_every_cut(row), Dtype::float32);
}

TEST(HardRows, ThousandsOfTokensCloseToTheTop) {
  Random random(4);
  std::vector<float> row(wide);
  for (float& logit : row)
    logit = std::normal_distribution(random() % 6 == 0 ? 10.0F : 0.0F, 0.1F)(random);
  expect_agreement(under_every_cut(row), Dtype::float32);
}

TEST(HardRows, TheMostLogprobsAndALongFit) {
  Random random(5);
  const std::vector<float> row = make_row(Shape::zipf, 6000, random);
  reference::Chain chain;
  chain.controller = "mirostat_v1";
  chain.m = 5000;
  expect_agreement({{pipeline_of(chain), row, {}, max_logprobs}}, Dtype::bfloat16);
}

}  // namespace
}  // namespace tauloop::test
