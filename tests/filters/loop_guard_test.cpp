#include "support/examples.hpp"
#include "support/looping.hpp"

#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/filters/temperature.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

namespace tauloop::test {
namespace {

using Action = LoopGuardOptions::Action;
using Tokens = std::vector<Token>;
using Steps = std::vector<Step>;
constexpr int size = looping_vocab_size;

Sampler greedy(const LoopGuardOptions& options = {}) {
  return {Pipeline({std::make_shared<LoopGuard>(options), std::make_shared<Temperature>(0)}),
          size,
          {1}};
}

Steps write(Sampler& sampler, std::size_t count, Token last = 0, float sureness = 4) {
  Steps steps;
  while (steps.size() < count)
    last = steps.emplace_back(sampler.sample(looping_row(last, sureness))).token;
  return steps;
}

std::vector<std::string> bits_in(std::span<const Step> steps) {
  std::vector<std::string> all;
  for (const Step& step : steps) all.push_back(bits_of(step));
  return all;
}

/// The first step under the alarm, or the text's length if there is none.
std::size_t alarm_in(const Tokens& text, const LoopGuardOptions& options = {}) {
  Sampler sampler = greedy(options);
  const std::vector<float> row(size);
  for (std::size_t i = 0; i < text.size(); ++i) {
    sampler.prepare(row);
    if (sampler.accept(text[i]).looping) return i;
  }
  return text.size();
}

Tokens random_text(std::size_t length, unsigned letters, Random& random) {
  Tokens text(length);
  for (Token& token : text) token = static_cast<Token>(random() % letters);
  return text;
}

Tokens times(std::size_t count, const Tokens& phrase) {
  Tokens text;
  while (text.size() < count * phrase.size()) text.insert(text.end(), phrase.begin(), phrase.end());
  return text;
}

TEST(LoopGuard, FindsALoopOfAnyPeriodInItsThirdTurn) {
  Random random(1);
  for (const std::size_t period : {2, 7, 50, 300, 2000}) {
    const Tokens text = times(200 / period + 3, random_text(period, size, random));
    // Two turns, the 16 tokens of an n-gram, and 80 more.
    EXPECT_EQ(alarm_in(text), 2 * period + 96) << period;
    EXPECT_EQ(alarm_in(text, {.patience = 20}), 2 * period + 36) << period;
  }
}

TEST(LoopGuard, FindsATextStuckOnOneTokenButNotIndentation) {
  // The token itself, and 1.5 times the patience.
  EXPECT_EQ(alarm_in(Tokens(200, 5)), 122U);
  EXPECT_EQ(alarm_in(Tokens(200, 5), {.patience = 20}), 32U);

  Tokens indented;
  for (Token line = 100; line < 120; ++line) {
    indented.insert(indented.end(), 110, 5);
    indented.insert(indented.end(), {line, 1});
  }
  EXPECT_EQ(alarm_in(indented), indented.size());
  EXPECT_LT(alarm_in(times(100, {5, 5, 5, 5, 1, 2, 3})), 200U) << "a loop may be indented";
}

TEST(LoopGuard, FindsALoopThatCountsButNotATable) {
  Tokens counting;
  Tokens table;
  Random random(2);
  for (Token line = 100; line < 200; ++line) {
    counting.insert(counting.end(), {1, line, 2, 3, 4, 5, 6, 7, 8, 9});
    for (Token column = 0; column < 5; ++column) {
      table.insert(table.end(), {1, 10 + column, 2, 20 + column, 3, 30 + column,
                                 100 + static_cast<Token>(random() % 900)});
    }
  }
  // From the fourth line on, each scores 7 repeats less 1.5, so the 31st passes 150.
  EXPECT_EQ(alarm_in(counting), 302U);
  EXPECT_EQ(alarm_in(table), table.size());
}

TEST(LoopGuard, FindsALoopThatCountsDigitByDigit) {
  for (const Token words : {7, 20}) {
    Tokens text;
    for (int line = 1; line < 100; ++line) {
      for (const char digit : std::to_string(line)) text.push_back(digit);
      for (Token word = 0; word < words; ++word) text.push_back(100 + word);
    }
    EXPECT_LT(alarm_in(text), 600U) << words;
  }
}

TEST(LoopGuard, LetsATextQuoteItselfOnceAndUseFewLetters) {
  Random random(3);
  for (const Tokens& text : {times(2, random_text(1500, size, random)),
                             random_text(8000, 2, random), random_text(8000, 10, random)})
    EXPECT_EQ(alarm_in(text), text.size());
}

TEST(LoopGuard, StrictAlsoFindsLooseCircling) {
  // Phrases of five tokens come again and again, in no fixed order.
  Random random(4);
  Tokens text;
  while (text.size() < 300) {
    text.resize(text.size() + 5);
    std::iota(text.end() - 5, text.end(), 5 * static_cast<Token>(random() % 20));
  }
  EXPECT_EQ(alarm_in(text), text.size());
  EXPECT_LT(alarm_in(text, {.strict = true}), 200U);
}

TEST(LoopGuard, NeverWatchesAPromptAndStartsAfreshAfterOne) {
  Sampler plain = greedy();
  const Steps wanted = write(plain, 130);
  Sampler sampler = greedy();
  sampler.add_prompt(times(100, {1, 2, 3, 4, 5, 6, 0}));
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(bits_in(write(sampler, 130)), bits_in(wanted));
    sampler.add_prompt(Tokens{0});
  }
}

TEST(LoopGuard, ChangesNothingBeforeItsAlarmWhateverTheChain) {
  Random random(5);
  for (int trial = 0; trial < 60; ++trial) {
    const Pipeline chain = pipeline_of(random_chain(size, random, true));
    const auto action = static_cast<Action>(trial % 3);
    Sampler without(chain, size, {7});
    Sampler with(chain.after(std::make_shared<LoopGuard>(LoopGuardOptions{action, 10})), size, {7});
    const std::vector<float> row = make_row(Shape::zipf, size, random);
    for (Token step = 0; step < 60; ++step) {
      without.prepare(row);
      with.prepare(row);
      const bool same_draw = with.draw() == without.draw();
      Step ours = with.accept(step % 3);
      const Step theirs = without.accept(step % 3);
      ASSERT_EQ(ours.looping, step >= 32);
      ASSERT_EQ(ours.should_stop, ours.looping && action == Action::stop);
      ASSERT_EQ(ours.surprise_bits, theirs.surprise_bits) << "steering is an edit";
      if (ours.looping && action == Action::steer) continue;
      ours.looping = ours.should_stop = false;
      ASSERT_TRUE(same_draw);
      ASSERT_EQ(bits_of(ours), bits_of(theirs));
    }
  }
}

TEST(LoopGuard, SteersOutLetsGoAndIsQuickerTheSecondTime) {
  Sampler sampler = greedy();
  const Steps steps = write(sampler, 600);
  const auto next = [&](auto from, auto test) { return std::find_if(from, steps.end(), test); };
  const auto is_looping = [](const Step& step) { return step.looping; };
  const auto leaves = [](const Step& step) { return step.token == 700; };
  const auto alarm = next(steps.begin(), is_looping);
  const auto out = next(alarm, leaves);
  const auto calm = next(out, std::not_fn(is_looping));
  const auto back = next(calm, [](const Step& step) { return step.token == 0; });
  const auto second_alarm = next(back, is_looping);
  ASSERT_NE(next(second_alarm, leaves), steps.end());
  EXPECT_EQ(next(steps.begin(), leaves), out) << "it does not leave by itself";
  EXPECT_LT(out - alarm, 20);
  EXPECT_LT(calm - out, 100);
  EXPECT_LT(second_alarm - back, (alarm - steps.begin()) / 5);
}

TEST(LoopGuard, NoLoopIsTooSureForIt) {
  Sampler sampler = greedy();
  const Steps steps = write(sampler, 700, 0, 1000);
  EXPECT_GT(std::ranges::count(steps, 700, &Step::token), 0);
}

TEST(LoopGuard, NeverOverrulesAMask) {
  Sampler sampler = greedy();
  const std::vector<float> row(size);
  std::vector<bool> allowed(size);
  allowed[4] = true;
  Step step;
  for (int i = 0; i < 3000; ++i) ASSERT_EQ((step = sampler.sample(row, mask_of(allowed))).token, 4);
  EXPECT_TRUE(step.looping);
  // The model had no choice, so no pressure has built up.
  EXPECT_EQ(sampler.sample(looping_row(3)).token, 4);
}

TEST(LoopGuard, SurvivesForksRollbackSavingAndSpeculationAtEveryStage) {
  Sampler unbroken = greedy();
  const Steps wanted = write(unbroken, 560);
  // Before the alarm, at it, while it steers, after it has let go, and at the second alarm.
  for (const std::size_t at : {50, 109, 110, 120, 170, 300, 432}) {
    Sampler sampler = greedy();
    const Token last = write(sampler, at).back().token;
    const auto rest = bits_in(std::span(wanted).subspan(at, 100));
    const SequenceState mark = sampler.state();
    Sampler fork = sampler.fork(0);
    Sampler loaded = greedy();
    loaded.load(sampler.save());
    write(sampler, 40, 3);
    sampler.roll_back(mark);
    write(sampler, 5, 800);
    sampler.add_prompt(Tokens{9});
    write(sampler, 5);
    sampler.roll_back(mark);
    for (Sampler* each : {&sampler, &fork, &loaded})
      EXPECT_EQ(bits_in(write(*each, 100, last)), rest) << at;
  }

  // The draft always expects the loop to go on.
  Sampler sampler = greedy();
  Steps steps;
  while (steps.size() < 200) {
    Tokens draft{steps.empty() ? 0 : steps.back().token};
    std::vector<std::vector<float>> rows{looping_row(draft[0])};
    while (rows.size() < 5)
      rows.push_back(looping_row(draft.emplace_back((draft.back() + 1) % loop_period)));
    const std::vector<Logits> views(rows.begin(), rows.end());
    std::ranges::copy(sampler.verify(std::span(draft).subspan(1), views),
                      std::back_inserter(steps));
  }
  EXPECT_EQ(bits_in(steps), bits_in(std::span(wanted).first(steps.size())));
}

}  // namespace
}  // namespace tauloop::test
