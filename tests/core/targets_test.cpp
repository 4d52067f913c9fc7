// Targets that move: schedules, sections, `tau: auto` and restarts.

#include "support/examples.hpp"

#include <tauloop/controllers/adaptive_p.hpp>
#include <tauloop/controllers/cruise.hpp>
#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/core/sampler.hpp>

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <set>

namespace tauloop::test {
namespace {

using Tokens = std::vector<Token>;
using Controllers = std::vector<std::shared_ptr<const Controller>>;

constexpr int vocabulary_size = 500;

/// Zipf's law, with an exponent that is lower where the model is less sure.
std::vector<float> zipf_row(float exponent = 1.2F) {
  std::vector<float> row;
  for (int rank = 1; rank <= vocabulary_size; ++rank)
    row.push_back(-exponent * std::log(static_cast<float>(rank)));
  return row;
}

Controllers each_kind(double tau) {
  return {
      std::make_shared<Cruise>(CruiseOptions{tau}), std::make_shared<MirostatV2>(MuOptions{tau}),
      std::make_shared<MirostatV1>(MuOptions{tau}), std::make_shared<Thermostat>(MuOptions{tau})};
}

Pipeline cruising(const Targets& targets) {
  return Pipeline({}, std::make_shared<Cruise>()).with_targets(targets);
}

/// The mean surprise of the next tokens.
double bits_over(Sampler& sampler, int tokens, const std::vector<float>& row = zipf_row()) {
  double sum = 0;
  for (int i = 0; i < tokens; ++i) sum += sampler.sample(row).surprise_bits;
  return sum / tokens;
}

/// The target of each step, when these tokens are accepted.
std::vector<double> taus_along(Sampler& sampler, const Tokens& text) {
  const std::vector<float> row = zipf_row();
  std::vector<double> taus;
  for (const Token token : text) {
    sampler.prepare(row);
    taus.push_back(sampler.accept(token).tau);
  }
  return taus;
}

TEST(Schedule, GoesInStraightLinesAndStaysAtTheLastPoint) {
  Sampler sampler(cruising({.schedule = {{0, 4}, {4, 2}, {5, 6}}}), vocabulary_size, {1});
  sampler.add_prompt(Tokens(10));
  EXPECT_EQ(taus_along(sampler, Tokens(8)), (std::vector<double>{4, 3.5, 3, 2.5, 2, 6, 6, 6}));

  Sampler from_its_tau(cruising({.schedule = {{2, 5}}}), vocabulary_size, {1});
  EXPECT_EQ(taus_along(from_its_tau, Tokens(4)), (std::vector<double>{3, 4, 5, 5}));
}

TEST(Schedule, EndsAtSetTau) {
  Sampler sampler(cruising({.schedule = {{0, 4}, {8, 0}}}), vocabulary_size, {1});
  taus_along(sampler, Tokens(2));
  sampler.set_tau(3);  // Which is where the schedule stands.
  EXPECT_EQ(taus_along(sampler, Tokens(3)), (std::vector<double>{3, 3, 3}));
}

TEST(Targets, AChangeOfTwoBitsActsWithinTwentyTokens) {
  constexpr int runs = 60;
  constexpr Token marker = vocabulary_size - 1;
  std::vector<float> row = zipf_row();
  row[marker] = -INFINITY;
  for (const auto& [from, to] : {std::pair(2.5, 4.5), {4.5, 2.5}}) {
    for (const auto& controller : each_kind(from)) {
      const Pipeline fixed({}, controller);
      std::array<double, 3> means{};
      for (std::uint64_t seed = 0; seed < runs; ++seed) {
        std::array samplers{
            Sampler(fixed, vocabulary_size, {seed}),
            Sampler(fixed.with_targets({.sections = {{Tokens{marker}, Tokens{marker}, to}}}),
                    vocabulary_size, {seed}),
            Sampler(fixed.with_targets({.schedule = {{79, from}, {80, to}}}), vocabulary_size,
                    {seed})};
        for (Sampler& sampler : samplers) bits_over(sampler, 80, row);
        samplers[0].set_tau(to, Mu::restart);
        samplers[1].add_prompt(Tokens{marker});
        for (std::size_t way = 0; way < 3; ++way)
          means[way] += bits_over(samplers[way], 20, row) / runs;
      }
      for (const double mean : means) EXPECT_NEAR(mean, to, 0.4) << controller->name();
    }
  }
}

TEST(SetTau, RestartsAsANewSequenceWould) {
  const Controllers fresh = each_kind(2);
  const Controllers wound_up = each_kind(30);
  for (std::size_t kind = 0; kind < fresh.size(); ++kind) {
    Sampler sampler(Pipeline({}, wound_up[kind]), vocabulary_size, {1});
    bits_over(sampler, 100);
    ASSERT_TRUE(sampler.state().control.unreachable);
    sampler.set_tau(2, Mu::restart);
    ControlState wanted = fresh[kind]->start();
    EXPECT_NEAR(sampler.state().control.mu, wanted.mu, 1e-12);
    wanted.mu = sampler.state().control.mu;
    EXPECT_EQ(sampler.state().control, wanted);
  }
}

TEST(Sections, OpenAndCloseAtListsOfIds) {
  const Pipeline pipeline =
      cruising({.sections = {{Tokens{1, 1, 2}, Tokens{3}, 5}, {Tokens{4}, Tokens{4}, 1}}});
  Sampler sampler(pipeline, vocabulary_size, {1});
  // A false start, a marker that means nothing outside its section, and one inside another.
  EXPECT_EQ(taus_along(sampler, {3, 1, 1, 1, 2, 4, 3, 4, 3, 4, 0}),
            (std::vector<double>{3, 3, 3, 3, 3, 5, 5, 3, 1, 1, 3}));
}

TEST(Sections, FindATextHoweverItIsSplitAndCountThePrompt) {
  std::vector<std::string> texts{"a",  "<think>", "</think>", " <",
                                 "th", "ink>\n",  "</",       "<think></think>"};
  texts.resize(vocabulary_size);
  const Pipeline unbound = cruising({.sections = {{"<think>", "</think>", 5}}});
  EXPECT_THROW(Sampler(unbound, vocabulary_size), InputError);
  Sampler sampler(unbound.with_vocabulary(texts), vocabulary_size, {1});
  EXPECT_EQ(taus_along(sampler, {1, 6, 4, 5, 3, 4, 5, 2, 7, 3, 0, 4, 5, 0}),
            (std::vector<double>{3, 5, 5, 5, 3, 3, 3, 5, 3, 3, 3, 3, 3, 3}));
  sampler.add_prompt(Tokens{1, 0, 2, 0, 3, 4});
  EXPECT_EQ(taus_along(sampler, {5, 0}), (std::vector<double>{3, 5}));
  sampler.reset({1});
  sampler.add_prompt(Tokens{0, 1});
  EXPECT_EQ(taus_along(sampler, {0}), std::vector<double>{5});
}

TEST(Sections, EachKeepsItsOwnControllerState) {
  const Tokens marker{vocabulary_size - 1};
  for (const auto& controller : each_kind(3)) {
    Sampler sampler(Pipeline({}, controller).with_targets({.sections = {{marker, marker, 30}}}),
                    vocabulary_size, {1});
    std::array<ControlState, 2> left{controller->start(), controller->start_at(30)};
    for (std::size_t turn = 0; turn < 5; ++turn) {
      EXPECT_EQ(sampler.state().control, left[turn % 2]);
      taus_along(sampler, Tokens(20, 2));
      left[turn % 2] = sampler.state().control;
      sampler.add_prompt(marker);
    }
  }
}

TEST(AutoTau, LeavesTheStartAloneAndThenHoldsItsLevel) {
  const Pipeline plain = filters({{"temperature", 0.8}});
  for (const auto& controller : each_kind(9)) {
    Sampler without(plain, vocabulary_size, {4});
    Sampler with(Pipeline(plain.stages(), controller).with_targets({.automatic = true}),
                 vocabulary_size, {4});
    double level = 0;
    for (int i = 0; i < tokens_to_measure; ++i) {
      // Steps that allow one token say nothing of the level.
      for (Sampler* each : {&with, &without})
        each->sample(zipf_row(),
                     std::vector<std::uint32_t>{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
      const Step step = with.sample(zipf_row());
      ASSERT_EQ(step.token, without.sample(zipf_row()).token);
      ASSERT_TRUE(std::isnan(step.tau));
      level += step.surprise_bits / tokens_to_measure;
    }
    EXPECT_NEAR(with.sample(zipf_row()).tau, level, 1e-9);
    EXPECT_GT(bits_over(without, 600, zipf_row(0.9F)), level + 1) << "the text drifts";
    EXPECT_NEAR(bits_over(with, 600, zipf_row(0.9F)), level, 0.1) << controller->name();
  }
}

TEST(AutoTau, EndsAtSetTau) {
  Sampler sampler(cruising({.automatic = true}), vocabulary_size, {1});
  taus_along(sampler, Tokens(3));
  sampler.set_tau(5);
  EXPECT_EQ(sampler.state().control, Cruise({.tau = 5}).start());
  EXPECT_EQ(taus_along(sampler, Tokens(100)), std::vector<double>(100, 5));
}

TEST(Targets, SurviveForksRollbackSavingAndBatches) {
  const std::vector<Section> sections{{Tokens{1, 0}, Tokens{2}, 5}, {Tokens{3}, Tokens{0}, {}}};
  const std::vector<float> row = zipf_row();
  for (const Targets& targets :
       {Targets{true, {}, sections}, Targets{false, {{0, 5}, {150, 2}}, sections}}) {
    const Pipeline pipeline = cruising(targets);
    Sampler unbroken(pipeline, vocabulary_size, {3});
    Sampler broken = unbroken;
    BatchSampler batch({.vocab_size = vocabulary_size, .slots = 1, .threads = 1});
    std::set<int> visited;
    for (int turn = 0; turn < 200; ++turn) {
      const SequenceState mark = broken.state();
      bits_over(broken, 5);
      broken.add_prompt(Tokens{3});
      broken.roll_back(mark);
      ASSERT_EQ(bits_of(broken.sample(row)), bits_of(unbroken.sample(row)));
      const std::vector<std::byte> saved = broken.fork(0).save();
      batch.join(0, {.pipeline = pipeline, .saved = saved});
      const Step step =
          batch.sample(std::array{BatchRow{0}}, {row.data(), Dtype::float32, 1, row.size()})[0]
              .step;
      ASSERT_EQ(bits_of(step), bits_of(unbroken.sample(row)));
      broken.reset({9});
      broken.load(batch.save(0));
      batch.leave(0);
      visited.insert(broken.state().target.section);
    }
    EXPECT_EQ(visited.size(), 3U);
    EXPECT_THROW(Sampler(cruising({.automatic = true}), vocabulary_size).load(broken.save()),
                 InputError);
  }
}

TEST(Targets, ABatchsStateHasATauThatWasJustSet) {
  const std::vector<float> row = zipf_row();
  BatchSampler batch({.vocab_size = vocabulary_size, .slots = 1, .threads = 1});
  Sampler alone(cruising({}), vocabulary_size, {3});
  batch.join(0, {.pipeline = cruising({}), .seed = {3}});
  for (const Mu mu : {Mu::keep, Mu::restart}) {
    batch.set_tau(0, mu == Mu::keep ? 1 : 2, mu);
    alone.set_tau(mu == Mu::keep ? 1 : 2, mu);
    const SequenceState mark = batch.state(0);
    batch.sample(std::array{BatchRow{0}}, {row.data(), Dtype::float32, 1, row.size()});
    batch.roll_back(0, mark);
    EXPECT_EQ(batch.state(0), alone.state());
  }
}

TEST(RollBack, RefusesAnotherSequencesStateEvenWithNoHistory) {
  Sampler ours(cruising({}), vocabulary_size, {1});
  Sampler same_seed = ours;
  Sampler other_seed(cruising({}), vocabulary_size, {2});
  taus_along(ours, {1, 2, 3});
  taus_along(same_seed, {4, 2, 3});
  taus_along(other_seed, {5, 2, 3});
  const SequenceState mark = ours.state();
  taus_along(ours, Tokens(20));
  EXPECT_THROW(ours.roll_back(same_seed.state()), InputError);
  EXPECT_THROW(ours.roll_back(other_seed.state()), InputError);
  EXPECT_NO_THROW(ours.fork(5).roll_back(mark));

  Sampler copy(cruising({}), vocabulary_size);
  copy.load(same_seed.save());
  taus_along(copy, Tokens(20));
  EXPECT_THROW(copy.roll_back(mark), InputError);
  EXPECT_NO_THROW(copy.roll_back(same_seed.state()));

  taus_along(ours, Tokens(10'000));
  ours.load(ours.save());
  EXPECT_THROW(ours.roll_back(same_seed.state()), InputError) << "however far back";

  // A saved state has no tokens, so only the seed tells of those before it.
  Sampler loaded(cruising({}), vocabulary_size);
  loaded.load(ours.save());
  for (Sampler* each : {&ours, &loaded}) {
    EXPECT_THROW(each->roll_back(other_seed.state()), InputError);
    each->roll_back(mark);
    EXPECT_THROW(each->roll_back(same_seed.state()), InputError);
  }
}

TEST(Targets, ThatMakeNoSenseAreRefused) {
  const Section sound{Tokens{1}, Tokens{2}, 3};
  for (const Targets& targets :
       std::vector<Targets>{{.schedule = {{5, 1}, {5, 2}}},
                            {.schedule = {{0, -1}}},
                            {.automatic = true, .schedule = {{5, 1}}},
                            {.sections = {sound, sound}},
                            {.sections = {{"", "a", 3}}},
                            {.sections = {{"a", std::string(256, 'a'), 3}}},
                            {.sections = {{"a", "b", NAN}}}})
    EXPECT_THROW(cruising(targets), InputError);
  EXPECT_THROW(Sampler(cruising({.sections = {sound}}), 2), InputError);
  EXPECT_THROW(Pipeline().with_targets({.automatic = true}), InputError);
  EXPECT_THROW(Pipeline({}, std::make_shared<AdaptiveP>(0.3)).with_targets({.automatic = true}),
               InputError);

  Sampler sampler(cruising({.sections = {sound}}), vocabulary_size);
  SequenceState stray = sampler.state();
  stray.target.section = 2;
  EXPECT_THROW(sampler.roll_back(stray), InputError);
}

TEST(Cruise, HoldsTargetsBelowAndAbovePlainSampling) {
  for (const double tau : {2.5, 4.0, 7.0}) {
    double miss = 0;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      Sampler sampler(Pipeline({}, std::make_shared<Cruise>(CruiseOptions{tau})), vocabulary_size,
                      {seed});
      miss += std::abs(bits_over(sampler, 400) - tau) / 30;
    }
    EXPECT_LT(miss, 0.05) << tau;
  }
}

TEST(Cruise, RecoversFromAnyStateThatWasMadeByHand) {
  const Cruise cruise;
  for (const double odd : {-24.0, -32.0, 1e200, -double{INFINITY}, double{INFINITY}}) {
    for (ControlState state : {ControlState{.mu = odd}, {.own = {odd, 0}}, {.own = {1, odd}}}) {
      cruise.update(state, 3);
      EXPECT_TRUE(std::isfinite(state.mu)) << odd;
    }
  }
}

TEST(Cruise, LeavesSureStepsAloneAndSoonForgetsThem) {
  Sampler sampler(Pipeline({}, std::make_shared<Cruise>()), vocabulary_size, {1});
  Step step;
  for (int i = 0; i < 2000; ++i) ASSERT_EQ((step = sampler.sample(zipf_row(9.1F))).kept, 1);
  EXPECT_TRUE(step.unreachable);
  EXPECT_DOUBLE_EQ(step.temperature, 3);
  bits_over(sampler, 60);
  EXPECT_NEAR(bits_over(sampler, 200), 3, 0.25);
}

}  // namespace
}  // namespace tauloop::test
