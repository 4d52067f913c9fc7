// What users' own stages and controllers can see and remember, on a Sampler and in a CPU batch.

#include "support/examples.hpp"

#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/filters/xtc.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <stdexcept>

namespace tauloop::test {
namespace {

using Tokens = std::vector<Token>;
using Look = std::function<void(Candidates&)>;
const std::vector<float> flat(16);

/// Writes each token down: p for the prompt, f if it was forced, and its feedback if it has any.
struct Diary final : Memory {
  void add(const SeenToken& seen) override {
    if (seen.token == 13) throw std::runtime_error("unlucky");
    text += std::to_string(seen.token) + (seen.in_prompt ? "p" : "") + (seen.forced ? "f" : "");
    if (!std::isnan(seen.feedback_bits))
      text += ":" + std::to_string(std::lround(seen.feedback_bits));
    text += " ";
  }
  std::string text;
};

struct OwnStage final : Stage {
  explicit OwnStage(Look work, bool with_memory = false)
      : look(std::move(work)), remembers(with_memory) {}
  std::string_view name() const override { return "own"; }
  std::unique_ptr<Memory> make_memory() const override {
    return remembers ? std::make_unique<Diary>() : nullptr;
  }
  void apply(Candidates& candidates) const override { look(candidates); }
  Look look;
  bool remembers;
};

/// It puts the surprise that it is fed in mu, and adds 1 to tau.
struct OwnController : Controller {
  explicit OwnController(Look work) : look(std::move(work)) {}
  std::string_view name() const override { return "own"; }
  Distribution feedback() const override { return Distribution::received; }
  ControlState start() const override { return {}; }
  void apply(Candidates& candidates, const ControlState& /*state*/) const override {
    look(candidates);
  }
  void update(ControlState& state, double surprise_bits) const override {
    state.mu = surprise_bits;
    ++state.tau;
  }
  Look look;
};

Step accept(Sampler& sampler, Token token, const std::vector<bool>& allowed = {}) {
  const std::vector<std::uint32_t> mask = mask_of(allowed);
  sampler.prepare(flat, mask);
  return sampler.accept(token);
}

int format_of(const Sampler& sampler) { return std::to_integer<int>(sampler.save()[8]); }

class Remembering : public testing::Test {
 protected:
  std::string read(Sampler& sampler) {
    sampler.prepare(flat);
    return diary;
  }

  std::string diary;
  const Look reads = [this](Candidates& candidates) { diary = candidates.memory<Diary>()->text; };
  const Pipeline pipeline{{std::make_shared<OwnStage>(reads, true)}};
};

TEST_F(Remembering, AStageIsToldOfEveryTokenAndKeepsItThroughEverything) {
  Sampler sampler(pipeline, 16, {1});
  sampler.add_prompt(Tokens{1, 2});
  accept(sampler, 3);
  std::vector<bool> only(16);
  only[4] = true;
  accept(sampler, 4, only);
  sampler.add_prompt(Tokens{5});
  const std::string wanted = "1p 2p 3 4f 5p ";
  EXPECT_EQ(read(sampler), wanted);

  Sampler fork = sampler.fork(1);
  Sampler loaded(pipeline, 16);
  accept(loaded, 9);
  loaded.load(sampler.save());
  const SequenceState mark = sampler.state();
  accept(sampler, 6);
  EXPECT_EQ(read(sampler), wanted + "6 ");
  sampler.roll_back(mark);
  for (Sampler* each : {&sampler, &fork, &loaded}) EXPECT_EQ(read(*each), wanted);

  BatchSampler batch({.vocab_size = 16, .slots = 2, .threads = 1});
  const std::vector<std::byte> saved = sampler.save();
  batch.join(0, {.pipeline = pipeline, .saved = saved});
  const auto step = [&](int slot) {
    return batch.sample(std::vector<BatchRow>{{slot}}, {flat.data(), Dtype::float32, 1, 16})[0]
        .step.token;
  };
  const Token first = step(0);
  batch.swap(0, 1);
  step(1);
  EXPECT_EQ(diary, wanted + std::to_string(first) + " ");
  batch.roll_back(1, mark);
  EXPECT_EQ(batch.save(1), saved);
  EXPECT_EQ(step(1), first);
  EXPECT_EQ(diary, wanted);

  sampler.reset({1});
  EXPECT_EQ(read(sampler), "");
}

TEST_F(Remembering, AMemoryThatThrowsLeavesASequenceThatCanBeRolledBack) {
  Sampler sampler(pipeline, 16, {1});
  accept(sampler, 1);
  const SequenceState mark = sampler.state();
  accept(sampler, 13);
  EXPECT_THROW(sampler.prepare(flat), std::runtime_error);
  sampler.roll_back(mark);
  EXPECT_EQ(read(sampler), "1 ");
}

TEST_F(Remembering, AControllerHasWhatStagesHave) {
  struct Named final : OwnController {
    using OwnController::OwnController;
    std::unique_ptr<Memory> make_memory() const override { return std::make_unique<Diary>(); }
    void check(int /*vocab_size*/) const override {
      if (mark == no_token) throw InputError("no vocabulary");
    }
    std::shared_ptr<const Controller> with_vocabulary(Vocabulary texts) const override {
      auto bound = std::make_shared<Named>(*this);
      bound->mark = static_cast<Token>(std::ranges::find(texts, "!") - texts.begin());
      return bound;
    }
    void observe(ControlState& state, const SeenToken& seen) const override {
      if (seen.token == mark) ++state.own[0];
    }
    Token mark = no_token;
  };
  const Pipeline unbound({}, std::make_shared<Named>([&](Candidates& candidates) {
                           reads(candidates);
                           diary += std::to_string(candidates.prompt_length()) + "+" +
                                    std::to_string(candidates.step()) + "=" +
                                    std::to_string(candidates.history().size());
                         }));
  EXPECT_THROW(Sampler(unbound, 16), InputError);
  Sampler sampler(unbound.with_vocabulary(std::vector<std::string>{"a", "b", "!"}), 16, {1});
  sampler.add_prompt(Tokens{2});
  accept(sampler, 2);
  std::vector<bool> only(16);
  only[2] = true;
  accept(sampler, 2, only);
  Sampler loaded(sampler.pipeline(), 16);
  loaded.load(sampler.save());
  EXPECT_EQ(read(loaded), "2p 2:4 2f:0 1+2=3");
  EXPECT_EQ(loaded.state().control.own[0], 2);
}

TEST_F(Remembering, EveryPipelineIsSavedInOneFormat) {
  EXPECT_EQ(format_of({{}, 16}), 4);
  EXPECT_EQ(
      format_of({pipeline_of({.controller = "thermostat", .penalty_window = 5, .dry = true}), 16}),
      4);
  EXPECT_EQ(format_of({Pipeline({std::make_shared<LoopGuard>()}), 16}), 4);
  EXPECT_EQ(format_of({pipeline, 16}), 4);
}

TEST_F(Remembering, RollbackForgetsLaterPromptsAndRefusesAStrangersState) {
  Sampler sampler(pipeline, 16, {1});
  sampler.add_prompt(Tokens{1});
  const SequenceState mark = sampler.state();
  // One that was made by hand, or by an earlier release, has no fingerprint.
  for (const SequenceState& state : {mark, SequenceState{mark.seed, mark.step, mark.control}}) {
    accept(sampler, 5);
    sampler.add_prompt(Tokens{7, 8});
    sampler.roll_back(state);
    EXPECT_EQ(read(sampler), "1p ");
  }

  accept(sampler, 5);
  const SequenceState abandoned = sampler.state();
  sampler.roll_back(mark);
  accept(sampler, 6);
  EXPECT_THROW(sampler.roll_back(abandoned), InputError);

  Sampler mirostat(mirostat_v2({.tau = 3}), 16, {1});
  mirostat.sample(flat);
  EXPECT_THROW(mirostat.roll_back(Sampler({}, 16, {1}).state()), InputError);
  EXPECT_EQ(mirostat.state().control.tau, 3);
}

TEST(OwnStages, EachHasARandomNumberOfItsOwnAndXtcKeepsItsOne) {
  std::vector<double> numbers;
  const auto asks = std::make_shared<OwnStage>([&](Candidates& candidates) {
    numbers.push_back(candidates.random());
    EXPECT_EQ(candidates.random(), numbers.back());
  });
  const auto xtc = std::make_shared<Xtc>(0.5, 0.01);
  Sampler alone(Pipeline({asks}), 16, {1});
  Sampler only_xtc(Pipeline({xtc}), 16, {1});
  Sampler all(Pipeline({asks, xtc, asks}), 16, {1});
  for (int step = 0; step < 50; ++step) {
    numbers.clear();
    alone.sample(flat);
    const int kept = only_xtc.sample(flat).kept;
    EXPECT_EQ(all.sample(flat).kept, kept);
    EXPECT_EQ(kept == 1, numbers[0] < 0.5) << "a lone random stage has the number that XTC has";
    EXPECT_TRUE(numbers[0] != numbers[1] && numbers[1] != numbers[2] && numbers[0] != numbers[2]);
  }
}

TEST(OwnStages, OneThatThrowsFailsItsRowAlone) {
  BatchSampler batch({.vocab_size = 8, .slots = 2, .threads = 2});
  batch.join(0, {});
  batch.join(1, {.pipeline = Pipeline({std::make_shared<OwnStage>(
                     [](Candidates& /*all*/) { throw std::runtime_error("planted"); })})});
  const auto results =
      batch.sample(std::vector<BatchRow>{{0}, {1}}, {flat.data(), Dtype::float32, 2, 8});
  EXPECT_EQ(results[0].status, RowStatus::ok);
  EXPECT_EQ(batch.state(0).step, 1U);
  EXPECT_EQ(results[1].status, RowStatus::failed);
  EXPECT_EQ(batch.state(1).step, 0U);
  EXPECT_THAT([&] { std::rethrow_exception(results[1].error); },
              testing::ThrowsMessage<std::runtime_error>("planted"));
}

TEST(OwnControllers, AreFedFromWhatTheyReceivedWhateverTheyDoToIt) {
  const std::vector<Candidate> first{{0, 0}};
  const std::vector<Candidate> four{{0, 0}, {1, 0}, {2, 0}, {3, 0}};
  const Look flatten = [](Candidates& all) {
    all.reshape([](std::span<float> values) { std::ranges::fill(values, 0.0F); });
  };
  const std::vector<Look> harmless{[](Candidates& /*all*/) {},
                                   [](Candidates& all) { all.set_logit(2, 0); },
                                   [&](Candidates& all) { all.keep_only(four); }, flatten};
  const std::vector<Look> changes{
      [](Candidates& all) { all.set_logit(0, -INFINITY); },
      [&](Candidates& all) { all.drop(first); },
      [&](Candidates& all) { all.keep_only(std::span(four).subspan(1)); },
      [](Candidates& all) { all.reshape([](std::span<float> values) { values[0] = -9; }); }};
  for (const Look& stage : harmless) {
    for (const Look& controller : changes) {
      Sampler sampler(Pipeline({std::make_shared<OwnStage>(stage)},
                               std::make_shared<OwnController>(controller)),
                      4, {1});
      for (int step = 0; step < 3; ++step) EXPECT_EQ(accept(sampler, 1).mu, 2);
    }
  }
}

TEST(OwnControllers, ReshapeIsGivenTheSurvivorsProbabilities) {
  const std::vector<float> logits{std::log(4.0F), std::log(3.0F), std::log(2.0F), 0};
  const std::vector<std::pair<Look, std::vector<float>>> cases{
      {[](Candidates& /*all*/) {}, {0.4F, 0.3F, 0.2F, 0.1F}},
      // After this stage, the row's masses are already stored.
      {[](Candidates& all) { all.top_surprise_bits(); }, {0.4F, 0.3F, 0.2F, 0.1F}},
      {[](Candidates& all) { all.cut(Cut::first(2)); }, {4.0F / 7, 3.0F / 7}}};
  for (const auto& [stage, expected] : cases) {
    std::vector<float> given;
    const Look record = [&](Candidates& all) {
      all.reshape([&](std::span<float> values) { given.assign(values.begin(), values.end()); });
    };
    Sampler sampler(
        Pipeline({std::make_shared<OwnStage>(stage)}, std::make_shared<OwnController>(record)), 4,
        {1});
    sampler.sample(logits);
    EXPECT_THAT(given, testing::Pointwise(testing::FloatNear(1e-6F), expected));
  }
}

TEST(OwnControllers, ANewTauIsSetOnceInABatchAsOnASampler) {
  const Pipeline pipeline({}, std::make_shared<OwnController>([](Candidates& /*all*/) {}));
  Sampler sampler(pipeline, 16, {1});
  BatchSampler batch({.vocab_size = 16, .slots = 1, .phases = 3, .threads = 1});
  batch.join(0, {.pipeline = pipeline, .seed = {1}});
  sampler.set_tau(5);
  batch.set_tau(0, 5);
  for (int phase = 0; phase < 3; ++phase) {
    sampler.sample(flat);
    batch.setup(phase, std::vector<BatchRow>{{0}});
    batch.forward(phase, {flat.data(), Dtype::float32, 1, 16});
    batch.fetch(phase);
  }
  for (int phase = 0; phase < 3; ++phase) batch.update(phase);
  EXPECT_EQ(batch.state(0).control.tau, 8);
  EXPECT_EQ(batch.save(0), sampler.save());
}

}  // namespace
}  // namespace tauloop::test
