// A band for tau, and how it and `tau: auto` treat text that the model is sure of.

#include "support/examples.hpp"

#include <tauloop/controllers/cruise.hpp>
#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/thermostat.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/filters/loop_guard.hpp>

#include <gtest/gtest.h>

#include <cmath>

namespace tauloop::test::bands {
namespace {

using Row = std::vector<float>;
using Controllers = std::vector<std::shared_ptr<const Controller>>;

constexpr int size = 500;

Row zipf_row(float exponent) {
  Row row;
  for (int rank = 1; rank <= size; ++rank)
    row.push_back(-exponent * std::log(static_cast<float>(rank)));
  return row;
}

// Their entropies are 8.2, 4.1 and 0.7 bits. The last one's top token has 89%.
const Row noise = zipf_row(0.7F);
const Row prose = zipf_row(1.5F);
const Row code = zipf_row(3.5F);

const Controllers that_heat{std::make_shared<Cruise>(), std::make_shared<Thermostat>()};
const Controllers all{that_heat[0], that_heat[1], std::make_shared<MirostatV1>(),
                      std::make_shared<MirostatV2>()};

/// A sampler with a controller, beside one with the same stages alone.
class Pair {
 public:
  Pair(const Pipeline& plain, const std::shared_ptr<const Controller>& controller,
       const Targets& targets)
      : with(Pipeline(plain.stages(), controller).with_targets(targets), size, {4}),
        without_(plain, size, {4}) {}

  struct Stretch {
    double bits = 0;
    int changed = 0;  ///< Steps that differ in their token, or in any probability.
    double hottest = 0;
  };

  Stretch write(int tokens, const Row& row) {
    Stretch stretch;
    for (int i = 0; i < tokens; ++i) {
      const Step ours = with.sample(row);
      const Step plain = without_.sample(row);
      stretch.bits += ours.surprise_bits / tokens;
      stretch.hottest = std::fmax(stretch.hottest, ours.temperature);
      if (ours.token != plain.token || ours.sampled_surprise_bits != plain.sampled_surprise_bits)
        ++stretch.changed;
    }
    return stretch;
  }

  Sampler with;

 private:
  Sampler without_;
};

TEST(Band, ChangesNothingInsideEvenCloseToAnEnd) {
  for (const auto& controller : all) {
    Pair pair({}, controller, {.band = Band{4, 4.2}});
    EXPECT_EQ(pair.write(5000, prose).changed, 0) << controller->name();
    EXPECT_TRUE(std::isnan(pair.with.sample(prose).tau));
  }
}

TEST(Band, HoldsTheCeilingAndLetsGoOnceTheTextCanStayInside) {
  for (const auto& controller : all) {
    SCOPED_TRACE(controller->name());
    Pair pair({}, controller, {.band = Band{2, 5}});
    for (int turn = 0; turn < 2; ++turn) {
      EXPECT_GT(pair.write(15, noise).changed, 0);
      EXPECT_NEAR(pair.write(1000, noise).bits, 5, 0.1);
      pair.write(80, prose);
      EXPECT_EQ(pair.write(1000, prose).changed, 0);
    }
  }
}

TEST(Band, DoesNotHeatTextThatHasComeBackUnderTheCeiling) {
  for (const auto& controller : that_heat) {
    Pair pair({}, controller, {.band = Band{.max = 6}});
    pair.write(200, noise);
    EXPECT_LE(pair.write(200, prose).hottest, 1) << controller->name();
  }
}

TEST(Band, HoldsTheFloorAndLetsGo) {
  for (const auto& controller : that_heat) {
    SCOPED_TRACE(controller->name());
    Pair pair(filters({{"temperature", 0.8}}), controller, {.band = Band{.min = 4}});
    pair.write(60, prose);
    EXPECT_NEAR(pair.write(1000, prose).bits, 4, 0.1);
    pair.write(30, noise);
    EXPECT_EQ(pair.write(1000, noise).changed, 0);
  }
}

TEST(Band, MeasuresTheModelsOwnSurpriseUnderEdits) {
  // The bias makes a token of 14 bits all but certain, though the edited row has no entropy.
  const Pipeline biased({std::make_shared<LogitBias>(Biases{{400, 40.0}})});
  Pair pair(biased, all[0], {.band = Band{.max = 8}});
  pair.write(10, prose);
  EXPECT_EQ(pair.with.sample(prose).tau, 8);
}

TEST(Band, IsInTheUnitOfTheFeedback) {
  // Behind a top-k of 4 a draw has 2 bits among the survivors, and about 5 under the model.
  for (const Distribution feedback : {Distribution::model, Distribution::sampled}) {
    Pair pair(filters({{"top_k", 4}}),
              std::make_shared<MirostatV2>(MuOptions{.feedback = feedback}),
              {.band = Band{.max = 3}});
    EXPECT_EQ(pair.write(200, noise).changed > 0, feedback == Distribution::model);
  }
}

TEST(Band, EachSectionHasItsOwn) {
  const std::vector<Token> marker{499, 498};
  Pair pair({}, all[0],
            {.sections = {{marker, marker, {}, Band{.max = 3}}}, .band = Band{.max = 9}});
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(pair.write(300, prose).changed, 0);
    pair.with.add_prompt(marker);
    pair.write(40, prose);
    EXPECT_NEAR(pair.write(600, prose).bits, 3, 0.1);
    pair.with.add_prompt(marker);
  }
}

TEST(Band, EndsAtSetTau) {
  Pair pair({}, all[0], {.band = Band{2, 5}});
  pair.write(20, prose);
  pair.with.set_tau(2.5);
  EXPECT_NEAR(pair.write(1000, prose).bits, 2.5, 0.1);
}

TEST(Band, SurvivesSavingAndRewinds) {
  const Pipeline pipeline =
      Pipeline({std::make_shared<LoopGuard>()}, all[0]).with_targets({.band = Band{4, 5}});
  Sampler sampler(pipeline, size, {1});
  std::vector<SequenceState> states;
  for (const Row* row : {&noise, &code, &prose}) {
    for (int i = 0; i < 150; ++i) {
      states.push_back(sampler.state());
      sampler.sample(*row);
    }
  }
  for (std::size_t kept = 440; kept > 0; kept -= 20) {
    Sampler loaded(pipeline, size);
    loaded.load(sampler.save());
    loaded.rewind(static_cast<int>(450 - kept));
    ASSERT_EQ(loaded.state(), states[kept]);
  }
}

TEST(Band, ThatMakesNoSenseIsRefused) {
  const std::vector<Token> marker{1};
  for (const Targets& targets :
       std::vector<Targets>{{.band = Band{5, 2}},
                            {.band = Band{-1, 2}},
                            {.band = Band{1, NAN}},
                            {.automatic = true, .band = Band{1, 2}},
                            {.schedule = {{0, 1}}, .band = Band{1, 2}},
                            {.sections = {{marker, marker, 3, Band{1, 2}}}}})
    EXPECT_THROW(Pipeline({}, all[0]).with_targets(targets), InputError);
}

TEST(SureText, IsNeverHeatedByAFloorOrByAutoAndLeavesNoDebt) {
  for (const auto& controller : that_heat) {
    for (const Targets& targets : {Targets{.automatic = true}, Targets{.band = Band{.min = 4.5}}}) {
      Pair pair({}, controller, targets);
      const double level = pair.write(400, prose).bits;
      EXPECT_EQ(pair.write(500, code).changed, 0) << controller->name();
      EXPECT_LT(pair.write(100, prose).bits, level + 0.7) << controller->name();
    }
  }
}

TEST(SureText, KeepsItsFewOpenChoicesAsTheyAre) {
  for (const Targets& targets : {Targets{.automatic = true}, Targets{.band = Band{.min = 4.5}}}) {
    Pair pair({}, all[0], targets);
    pair.write(400, prose);
    pair.write(20, code);
    for (int line = 0; line < 50; ++line)
      ASSERT_EQ(pair.write(7, code).changed + pair.write(1, zipf_row(2.5F)).changed, 0);
  }
}

TEST(SureText, IsNotHeatedUpToACeiling) {
  for (const auto& controller : that_heat) {
    Pair pair({}, controller, {.band = Band{.max = 7}});
    pair.write(200, noise);
    EXPECT_LE(pair.write(200, code).hottest, 1) << controller->name();
  }
}

TEST(SureText, DoesNotSetTheLevelOfAuto) {
  Pair pair({}, all[0], {.automatic = true});
  pair.write(100, code);
  pair.write(100, prose);
  EXPECT_NEAR(pair.with.sample(prose).tau, 4.1, 1);
}

TEST(SureText, CountsUnderAFixedTau) {
  Pair pair({}, all[0], {.schedule = {{0, 3}}});
  double bits = 0;
  for (int turn = 0; turn < 100; ++turn)
    bits += (pair.write(5, code).bits + pair.write(5, prose).bits) / 200;
  EXPECT_NEAR(bits, 3, 0.1);
}

}  // namespace
}  // namespace tauloop::test::bands
