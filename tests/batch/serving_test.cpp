// Requests joining, leaving and moving, phases in flight, and where the outputs land.

#include "batch/device.hpp"
#include "support/examples.hpp"

#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/dry.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/filters/temperature.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace tauloop::test {
namespace {

using Rows = std::vector<BatchRow>;
using testing::ElementsAre;

class Serving : public testing::Test {
 protected:
  static constexpr int size = 300;
  static constexpr int slots = 8;

  static std::vector<float> zipf_row() {
    Random random(1);
    return make_row(Shape::zipf, size, random);
  }

  static std::vector<float> repeated(const std::vector<float>& row, std::size_t times) {
    std::vector<float> rows;
    while (rows.size() < times * row.size()) rows.insert(rows.end(), row.begin(), row.end());
    return rows;
  }

  std::vector<Token> alone(const Request& request, int steps) const {
    Sampler sampler(request.pipeline, size, request.seed);
    std::vector<Token> tokens(static_cast<std::size_t>(steps));
    for (Token& token : tokens) token = sampler.sample_token(row);
    return tokens;
  }

  Token next(int slot) { return batch.sample(Rows{{slot}}, logits)[0].step.token; }

  const std::vector<float> row = zipf_row();
  const DeviceArray<float> device_rows{repeated(row, slots)};
  const BatchLogits logits{device_rows.data(), Dtype::float32, slots, size};
  BatchSampler batch =
      make_batch_sampler({.vocab_size = size, .slots = slots, .phases = 3, .logprobs = 4});
};

TEST_F(Serving, ASeededRequestDoesNotDependOnItsCompanyOrItsPlace) {
  Random random(2);
  for (int slot = 4; slot < slots; ++slot)
    batch.join(slot, {.pipeline = pipeline_of(random_chain(size, random))});
  for (int step = 0; step < 1000; ++step) next(4 + step % 4);

  std::vector<Request> requests{{mirostat_v2({.tau = 2}), {1}},
                                {mirostat_v2({.tau = 8}), {1}},
                                {mirostat_v1({}), {2}},
                                {filters({{"temperature", 3}}), {3}}};
  constexpr int steps = 12;
  std::vector<std::vector<Token>> outputs(4, std::vector<Token>(steps));
  for (std::size_t i = 0; i < 4; ++i) {
    requests[i].outputs.tokens = outputs[i];
    batch.join(static_cast<int>(i), requests[i]);
  }
  Rows rows(slots);
  for (int slot = 0; slot < slots; ++slot) rows[static_cast<std::size_t>(slot)].slot = slot;
  for (int step = 0; step < steps; ++step) {
    std::ranges::shuffle(rows, random);
    batch.swap(static_cast<int>(random() % slots), step % slots);
    batch.sample(rows, logits);
  }
  for (std::size_t i = 0; i < 4; ++i) EXPECT_EQ(outputs[i], alone(requests[i], steps));
}

TEST_F(Serving, AReusedSlotStartsAfreshAndASavedStateGoesOn) {
  Request request{pipeline_of({.controller = "thermostat", .penalty_window = 4, .dry = true}), {9}};
  const std::vector<Token> unbroken = alone(request, 15);
  batch.join(0, request);
  for (std::size_t step = 0; step < 10; ++step) EXPECT_EQ(next(0), unbroken[step]);
  const std::vector<std::byte> saved = batch.save(0);
  Sampler elsewhere(request.pipeline, size);
  elsewhere.load(saved);
  EXPECT_EQ(elsewhere.sample(row).token, unbroken[10]);
  batch.leave(0);
  batch.join(0, request);
  EXPECT_EQ(next(0), unbroken[0]);
  request.saved = saved;
  EXPECT_THROW(batch.join(5, {.saved = saved}), InputError);
  batch.join(5, request);
  for (std::size_t step = 10; step < 15; ++step) EXPECT_EQ(next(5), unbroken[step]);
}

TEST_F(Serving, RollingBackRestoresTheStateAndTheHistory) {
  const Request request{pipeline_of({.controller = "thermostat", .penalty_window = 4, .dry = true}),
                        {9}};
  const std::vector<Token> unbroken = alone(request, 16);
  batch.join(0, request);
  batch.join(1, {});
  for (std::size_t step = 0; step < 10; ++step) next(0);
  const SequenceState mark = batch.state(0);
  const std::vector<std::byte> saved = batch.save(0);
  batch.set_tau(0, 7);
  for (int step = 0; step < 3; ++step) next(0);
  EXPECT_THROW(batch.roll_back(0, batch.state(1)), InputError);
  batch.setup(1, Rows{{0}});
  batch.forward(1, logits);
  batch.fetch(1);
  batch.roll_back(0, mark);
  EXPECT_EQ(batch.update(1)[0].status, RowStatus::idle);
  EXPECT_EQ(batch.save(0), saved);
  for (std::size_t step = 10; step < 16; ++step) EXPECT_EQ(next(0), unbroken[step]);
}

TEST_F(Serving, ARequestThatLeavesAfterTheSetupGetsNoToken) {
  const DeviceArray<Token> tokens(std::vector<Token>(slots, 7));
  batch.join(0, {});
  batch.join(1, {.seed = {1}});
  batch.setup(0, Rows{{0}, {1}});
  batch.leave(0);
  batch.forward(0, logits, {tokens.data()});
  EXPECT_EQ(tokens.read()[0], -1);
  EXPECT_EQ(tokens.read()[1], alone({.seed = {1}}, 1)[0]);
}

TEST_F(Serving, DryThatLeavesOutThePromptGivesASamplersTokensAndBytes) {
  const Pipeline pipeline({std::make_shared<Dry>(DryOptions{5, 2, 1, -1, {}, false}),
                           std::make_shared<Temperature>(0.5)});
  const std::vector<Token> prompt = alone({.pipeline = pipeline, .seed = {1}}, 9);
  Sampler sampler(pipeline, size, {1});
  sampler.add_prompt(prompt);
  batch.join(0, {.pipeline = pipeline, .seed = {1}, .history = prompt});
  for (std::size_t step = 0; step < 12; ++step) {
    const Token token = next(0);
    EXPECT_EQ(token, sampler.sample_token(row));
    EXPECT_TRUE(step >= prompt.size() || token == prompt[step]);
  }
  EXPECT_EQ(batch.save(0), sampler.save());
}

TEST_F(Serving, PhasesOverlapWhileASlotChangesHands) {
  std::vector<Token> kept(3, -7);
  std::vector<Token> dropped(3, -7);
  std::vector<Token> newcomer(1, -7);
  const Request first{.pipeline = mirostat_v2({.tau = 5}), .seed = {1}, .outputs = {kept}};
  const Request third{.pipeline = mirostat_v1({.tau = 5}), .seed = {3}, .outputs = {newcomer}};
  batch.join(0, first);
  batch.join(1, {.outputs = {dropped}});
  batch.setup(0, Rows{{0}, {1}});
  batch.setup(1, Rows{{1}, {}, {0}});
  batch.leave(1);
  batch.join(1, third);
  batch.setup(2, Rows{{0}, {1}});
  for (int phase = 0; phase < 3; ++phase) {
    batch.forward(phase, logits);
    batch.fetch(phase);
  }
  EXPECT_EQ(batch.update(0)[1].status, RowStatus::idle);
  EXPECT_EQ(batch.update(1)[2].length, 2);
  batch.update(2);
  EXPECT_EQ(kept, alone(first, 3));
  EXPECT_EQ(newcomer, alone(third, 1));
  EXPECT_THAT(dropped, ElementsAre(-7, -7, -7));
}

TEST_F(Serving, OutputsLandAfterThePromptUntilTheyAreFull) {
  std::vector<Token> tokens{5, 6, -7, -7, -7};
  std::int32_t length = 0;
  std::vector<Logprob> logprobs(6, {-7, 0});
  std::vector<std::int32_t> counts(2);
  const Request request{.pipeline = filters({{"top_k", 2}}),
                        .seed = {4},
                        .history = std::span(tokens).first(2),
                        .logprobs = 3,
                        .logprobs_of = Distribution::sampled,
                        .outputs = {tokens, &length, logprobs, counts}};
  batch.join(2, request);
  const DeviceArray<Token> device_tokens{std::vector<Token>(slots)};
  const DeviceArray<std::int32_t> device_lengths{std::vector<std::int32_t>(slots)};
  batch.setup(1, Rows{{}, {2}});
  batch.forward(1, logits, {device_tokens.data(), device_lengths.data()});
  batch.fetch(1);
  EXPECT_EQ(batch.update(1)[1].logprobs_of, Distribution::sampled);
  next(2);
  EXPECT_EQ(batch.sample(Rows{{2}}, logits)[0].status, RowStatus::full);

  const std::vector<Token> expected = alone(request, 2);
  EXPECT_THAT(tokens, ElementsAre(5, 6, expected[0], expected[1], -7));
  EXPECT_THAT(device_tokens.read(), ElementsAre(-1, expected[0], -1, -1, -1, -1, -1, -1));
  EXPECT_THAT(device_lengths.read(), ElementsAre(-1, 3, -1, -1, -1, -1, -1, -1));
  EXPECT_EQ(length, 4);
  EXPECT_THAT(counts, ElementsAre(2, 2));
  EXPECT_EQ(logprobs[3].token, std::ranges::max_element(row) - row.begin());
  EXPECT_NEAR(std::exp(logprobs[3].value) + std::exp(logprobs[4].value), 1, 1e-6);
  EXPECT_EQ(logprobs[5].token, -7);
}

TEST_F(Serving, ADrawThatIsThrownAwayMovesNothing) {
  const Request request{mirostat_v2({.tau = 5}), {6}};
  batch.join(0, request);
  const SequenceState before = batch.state(0);
  const RowResult thrown = batch.sample(Rows{{.slot = 0, .commit = false}}, logits)[0];
  EXPECT_EQ(thrown.step.mu, 10);
  EXPECT_EQ(thrown.length, 0);
  EXPECT_EQ(batch.state(0), before);
  const Step step = batch.sample(Rows{{0}}, logits)[0].step;
  EXPECT_EQ(step.token, thrown.step.token);
  EXPECT_DOUBLE_EQ(step.mu, 15 - step.surprise_bits);
}

TEST_F(Serving, FilteringThenAcceptingEqualsDrawing) {
  const Request request{mirostat_v2({.tau = 4}, {{"top_k", 7}}), {8}};
  Sampler sampler(request.pipeline, size, request.seed);
  batch.join(0, request);
  const DeviceArray<float> filtered{std::vector<float>(std::size_t{slots} * size, 1)};
  for (int step = 0; step < 3; ++step) {
    const Step expected = sampler.sample(row);
    batch.setup(0, Rows{{}, {0}});
    batch.filter(0, logits, filtered.data(), size);
    const std::vector<float> out = filtered.read();
    EXPECT_EQ(std::count(&out[size], &out[size] + size, -INFINITY), size - expected.kept);
    EXPECT_EQ(std::count(out.begin(), out.end(), 1), (slots - 1) * size)
        << "an idle row was written";
    EXPECT_EQ(out[size + static_cast<std::size_t>(expected.token)],
              row[static_cast<std::size_t>(expected.token)]);
    const DeviceArray<Token> tokens{std::vector<Token>(slots, expected.token)};
    batch.accept(0, logits, tokens.data());
    batch.fetch(0);
    EXPECT_EQ(bits_of(batch.update(0)[1].step), bits_of(expected));
  }
}

TEST_F(Serving, TauChangesWhileASequenceRuns) {
  Sampler sampler(mirostat_v2({.tau = 2}), size, {1});
  batch.join(0, {sampler.pipeline(), {1}});
  for (const double tau : {2.0, 2.0, 5.0, 5.0, 0.0}) {
    const double mu = sampler.state().control.mu;
    sampler.set_tau(tau);
    batch.set_tau(0, tau);
    const Step step = batch.sample(Rows{{0}}, logits)[0].step;
    EXPECT_EQ(bits_of(step), bits_of(sampler.sample(row)));
    EXPECT_DOUBLE_EQ(step.mu, mu - (step.surprise_bits - tau));
  }
  EXPECT_THROW(batch.set_tau(0, -1), InputError);
}

TEST_F(Serving, ARestartActsOnceThoughTwoStepsInFlightCarryIt) {
  for (const char* controller : {"cruise", "thermostat"}) {
    Sampler sampler(pipeline_of({.controller = controller, .tau = 6}), size, {1});
    batch.join(0, {sampler.pipeline(), {1}});
    for (int step = 0; step < 5; ++step) EXPECT_EQ(next(0), sampler.sample(row).token);
    const auto set_tau = [&](double tau, Mu mu) {
      sampler.set_tau(tau, mu);
      batch.set_tau(0, tau, mu);
    };
    set_tau(2, Mu::restart);
    EXPECT_EQ(batch.save(0), sampler.save());
    std::vector<Step> wanted;
    for (int phase = 0; phase < 2; ++phase) {
      batch.setup(phase, Rows{{0}});
      batch.forward(phase, logits);
      batch.fetch(phase);
      wanted.push_back(sampler.sample(row));
      set_tau(3 + phase, Mu::keep);
    }
    EXPECT_EQ(bits_of(batch.update(0)[0].step), bits_of(wanted[0]));
    EXPECT_EQ(bits_of(batch.update(1)[0].step), bits_of(wanted[1]));
    EXPECT_EQ(batch.save(0), sampler.save());
    batch.leave(0);
  }
}

TEST_F(Serving, MisuseIsRefused) {
  batch.join(0, {});
  EXPECT_THROW(batch.join(0, {}), InputError);
  EXPECT_THROW(batch.join(slots, {}), InputError);
  EXPECT_THROW(batch.join(1, {.logprobs = 5}), InputError);
  EXPECT_THROW(batch.leave(1), InputError);
  EXPECT_THROW(batch.setup(0, Rows{{1}}), InputError);
  EXPECT_THROW(batch.setup(0, Rows{{0}, {0}}), InputError);
  EXPECT_THROW(batch.forward(1, logits), InputError);
  batch.setup(0, Rows{{0}});
  EXPECT_THROW(batch.forward(0, {logits.data, Dtype::float32, 1, size - 1}), InputError);
  EXPECT_THROW(batch.update(0), InputError);
  batch.fetch(0);
  EXPECT_THROW(batch.setup(0, Rows{{0}}), InputError);
  EXPECT_THROW(batch.update(0), InputError) << "no pass has run";
  EXPECT_EQ(batch.sample(Rows{{0}}, logits)[0].length, 1);
}

TEST(BadRows, GetAStatusWhileTheOthersGoOn) {
  const DeviceArray<float> rows(
      {NAN, NAN, NAN, 0, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY});
  BatchSampler batch = make_batch_sampler({.vocab_size = 3, .slots = 3, .logprobs = 2});
  for (int slot = 0; slot < 3; ++slot)
    batch.join(slot, {.pipeline = mirostat_v2({}), .logprobs = 2});
  const SequenceState before = batch.state(0);
  const auto results = batch.sample(Rows{{0}, {1}, {2}}, {rows.data(), Dtype::float32, 3, 3});
  EXPECT_EQ(results[0].status, RowStatus::nan_logit);
  EXPECT_EQ(results[1].step.token, 0);
  EXPECT_THAT(results[1].logprobs, ElementsAre(Logprob{0, 0})) << "-inf is not JSON";
  EXPECT_EQ(results[2].status, RowStatus::no_allowed_token);
  EXPECT_EQ(batch.state(0), before);
  EXPECT_EQ(batch.sample(Rows{{0}}, {rows.data() + 3, Dtype::float32, 1, 3})[0].length, 1);
}

TEST(Seeds, AndStreamsAreIndependent) {
  constexpr int count = 1000;
  const DeviceArray<float> zeros{std::vector<float>(std::size_t{2} * count)};
  for (const bool streams : {false, true}) {
    BatchSampler batch = make_batch_sampler({.vocab_size = 2, .slots = count});
    Rows rows;
    for (std::uint64_t i = 0; i < count; ++i) {
      rows.push_back({static_cast<int>(i)});
      batch.join(rows.back().slot, {.seed = streams ? Seed{7, i} : Seed{i}, .statistics = false});
    }
    // Each request tosses a coin twice.
    std::array<std::vector<Token>, 2> tosses;
    for (std::vector<Token>& toss : tosses) {
      for (const RowResult& result : batch.sample(rows, {zeros.data(), Dtype::float32, count, 2}))
        toss.push_back(result.step.token);
    }
    // Independent tosses agree half the time. A stream that was another one shifted by a step, or
    // that followed from a neighbour's, would not.
    const auto agreeing = [&](std::size_t step, std::size_t other_step, std::size_t apart) {
      int same = 0;
      for (std::size_t i = 0; i < count; ++i)
        same += tosses[step][i] == tosses[other_step][(i + apart) % count] ? 1 : 0;
      return same;
    };
    EXPECT_NEAR(static_cast<double>(std::ranges::count(tosses[0], 1)), 500, 60);
    EXPECT_NEAR(agreeing(0, 1, 0), 500, 60);
    for (const std::size_t apart : {1, 2, 256}) {
      EXPECT_NEAR(agreeing(0, 0, apart), 500, 60) << apart;
      EXPECT_NEAR(agreeing(0, 1, apart), 500, 60) << apart;
      EXPECT_NEAR(agreeing(1, 0, apart), 500, 60) << apart;
    }
  }
}

TEST_F(Serving, ARewindKnowsThatANewTauMissedTheStepInFlight) {
  const Pipeline pipeline({std::make_shared<LoopGuard>()},
                          std::make_shared<MirostatV2>(MuOptions{.tau = 3}));
  batch.join(0, {.pipeline = pipeline, .seed = {5}});
  const BatchLogits one{device_rows.data(), Dtype::float32, 1, size};
  batch.setup(1, Rows{{0}});
  batch.forward(1, one);
  batch.fetch(1);
  batch.set_tau(0, 5);
  batch.update(1);
  for (int i = 0; i < 4; ++i) batch.sample(Rows{{0}}, one);
  const SequenceState earlier = batch.state(0);
  batch.sample(Rows{{0}}, one);
  batch.rewind(0, 1);
  EXPECT_EQ(batch.state(0), earlier);
}

TEST_F(Serving, ARewindCountsFromTheLastUpdateAndDropsTheStepInFlight) {
  const Pipeline pipeline({std::make_shared<LoopGuard>()},
                          std::make_shared<MirostatV2>(MuOptions{.tau = 3}));
  Sampler sampler(pipeline, size, {5});
  batch.join(0, {.pipeline = pipeline, .seed = {5}});
  const BatchLogits one{device_rows.data(), Dtype::float32, 1, size};
  for (int i = 0; i < 20; ++i) {
    if (i == 3) {
      sampler.set_tau(4);
      batch.set_tau(0, 4);
    }
    sampler.sample(row);
    batch.sample(Rows{{0}}, one);
  }
  batch.setup(1, Rows{{0}});
  batch.forward(1, one);
  batch.fetch(1);
  sampler.rewind(12);
  batch.rewind(0, 12);
  EXPECT_EQ(batch.update(1)[0].status, RowStatus::idle);
  EXPECT_EQ(batch.save(0), sampler.save());
  for (int i = 0; i < 10; ++i)
    EXPECT_EQ(bits_of(batch.sample(Rows{{0}}, one)[0].step), bits_of(sampler.sample(row)));
}

}  // namespace
}  // namespace tauloop::test
