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

Pipeline guarded(const Pipeline& chain, const LoopGuardOptions& options) {
  return chain.after(std::make_shared<LoopGuard>(options));
}

const Pipeline plain_greedy({std::make_shared<Temperature>(0)});

/// Every token is a word.
Sampler greedy(const LoopGuardOptions& options = {}) {
  return {guarded(plain_greedy, options).with_vocabulary(made_up_vocabulary()), size, {1}};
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
std::size_t alarm_in(const Tokens& text, Sampler sampler = greedy()) {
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

TEST(LoopGuard, ActsThreeTokensAfterItsDetectorFindsALoop) {
  Random random(1);
  for (const std::size_t period : {2, 7, 50, 300, 2000}) {
    const Tokens text = times(600 / period + 4, random_text(period, size, random));
    LoopDetector detector;
    std::size_t read = 0;
    while (detector.feed(made_up_word(static_cast<std::size_t>(text.at(read++)))) !=
           Verdict::loop) {
    }
    EXPECT_EQ(alarm_in(text), read + 3) << period;
  }
}

TEST(LoopGuard, WithIdsAloneItIsAsPatientAsWithAGrid) {
  Random random(2);
  const auto by_ids = [](int patience) {
    return Sampler(guarded(plain_greedy, {.patience = patience}), size, {1});
  };
  // Two copies, 7,000 tokens and one that passes that, and the lag.
  EXPECT_EQ(alarm_in(times(200, random_text(50, size, random)), by_ids(80)), 100U + 7003 + 3);
  EXPECT_EQ(alarm_in(times(200, random_text(50, size, random)), by_ids(8)), 100U + 701 + 3);
  EXPECT_LT(alarm_in(times(3, random_text(32'768, size, random)), by_ids(80)), 3 * 32'768U);
}

TEST(LoopGuard, TokensWithNoTextCanLoopToo) {
  const std::vector<std::string> two_words{" one", ""};
  const Pipeline pipeline = guarded(plain_greedy, {.patience = 1}).with_vocabulary(two_words);
  for (const Token token : {1, 900})
    EXPECT_LT(alarm_in(Tokens(200, token), {pipeline, size, {1}}), 200U) << token;
}

TEST(LoopGuard, ASuspicionIsReportedAndChangesNothing) {
  Sampler with = greedy();
  Sampler without(plain_greedy, size, {1});
  Steps steps = write(with, 70);
  EXPECT_FALSE(steps[20].suspected);
  EXPECT_TRUE(steps[40].suspected && steps.back().suspected);
  for (Step& step : steps) {
    step.suspected = false;
    step.held = 0;
  }
  EXPECT_EQ(bits_in(steps), bits_in(write(without, 70)));
}

TEST(LoopGuard, StrictAlsoFindsLooseCircling) {
  // Phrases of eight tokens come again and again, in no fixed order.
  Random random(4);
  Tokens text;
  while (text.size() < 300) {
    text.resize(text.size() + 8);
    std::iota(text.end() - 8, text.end(), 8 * static_cast<Token>(random() % 20));
  }
  EXPECT_EQ(alarm_in(text), text.size());
  EXPECT_LT(alarm_in(text, greedy({.strict = true})), 200U);
}

TEST(LoopGuard, StartsAfreshAfterAPrompt) {
  Sampler plain = greedy();
  const Steps wanted = write(plain, 130);
  Sampler sampler = greedy();
  sampler.add_prompt(times(100, {11, 12, 13, 14, 15, 16, 10}));
  EXPECT_EQ(bits_in(write(sampler, 130)), bits_in(wanted))
      << "a loop in the prompt is none of ours";

  sampler = greedy({.action = Action::flag});
  EXPECT_TRUE(write(sampler, 130).back().looping);
  sampler.add_prompt(Tokens{0});
  EXPECT_FALSE(write(sampler, 1).back().looping);
}

TEST(LoopGuard, LetsATextCopyThePrompt) {
  const Tokens file = times(300, {1, 2, 3, 4, 5, 6, 0});
  for (Sampler sampler : {greedy(), Sampler(guarded(plain_greedy, {.patience = 4}), size, {1})}) {
    EXPECT_LT(alarm_in(file, sampler), 500U);
    sampler.add_prompt(file);
    EXPECT_EQ(alarm_in(file, sampler), file.size());
  }
}

TEST(LoopGuard, ChangesNothingBeforeItsAlarmWhateverTheChain) {
  Random random(5);
  for (int trial = 0; trial < 80; ++trial) {
    const Pipeline chain = pipeline_of(random_chain(size, random, true));
    const auto action = static_cast<Action>(trial % 4);
    Sampler without(chain, size, {7});
    Sampler with(guarded(chain, {action, 4}).with_vocabulary(made_up_vocabulary()), size, {7});
    const std::vector<float> row = make_row(Shape::zipf, size, random);
    const auto alarm = static_cast<Token>(alarm_in(times(20, {0, 1, 2}), greedy({action, 4})));
    ASSERT_LT(alarm, 50);
    for (Token step = 0; step < 60; ++step) {
      without.prepare(row);
      with.prepare(row);
      const bool same_draw = with.draw() == without.draw();
      Step ours = with.accept(step % 3);
      const Step theirs = without.accept(step % 3);
      ASSERT_EQ(ours.looping, step >= alarm);
      ASSERT_EQ(ours.should_stop, ours.looping && action == Action::stop);
      ASSERT_EQ(ours.surprise_bits, theirs.surprise_bits) << "steering is an edit";
      if (ours.looping && LoopGuardOptions{action}.steers()) continue;
      ours.suspected = ours.looping = ours.should_stop = false;
      ours.held = 0;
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
  // In prose the echo fades over 64 new words. Then come the lag, and 32 new tokens.
  EXPECT_EQ(calm - out, 64 + 3 + 32);
  EXPECT_LT(second_alarm - back, (alarm - steps.begin()) / 5);
}

TEST(LoopGuard, LeavesCodeThatFollowsALoopAlone) {
  // It repeats itself from its first tokens on, but not for long enough to be a loop.
  std::vector<std::string> vocabulary = made_up_vocabulary();
  vocabulary[51] = " =";
  vocabulary[53] = ";\n";
  Tokens code;
  for (Token name = 100; name < 130; ++name) code.insert(code.end(), {50, 51, 52, name, 53});
  Sampler sampler(guarded(plain_greedy, {}).with_vocabulary(vocabulary), size, {1});
  for (Token last = 0; last < loop_period;) last = sampler.sample(looping_row(last)).token;
  int under_alarm = 0;
  for (const Token token : code) {
    std::vector<float> row(size);
    row[static_cast<std::size_t>(token)] = 0.01F;
    const Step step = sampler.sample(row);
    ASSERT_EQ(step.token, token);
    under_alarm += step.looping ? 1 : 0;
  }
  EXPECT_GT(under_alarm, 10);
  EXPECT_LT(under_alarm, 40);
}

TEST(LoopGuard, SoonAfterALoopItsSuccessorGetsNoPatience) {
  const auto tokens_under_way = [](Token pause) {
    Sampler sampler = greedy();
    for (Token last = 0; last < loop_period;) last = sampler.sample(looping_row(last)).token;
    Random random(5);
    const std::vector<float> row(size);
    for (const Token token : random_text(static_cast<std::size_t>(pause), 600, random)) {
      sampler.prepare(row);
      sampler.accept(token + 100);
    }
    return alarm_in(times(20, {20, 21, 22, 23, 24, 25, 26, 27}), std::move(sampler));
  };
  EXPECT_LT(tokens_under_way(100), 20U) << "in its second copy";
  EXPECT_GT(tokens_under_way(1300), 60U) << "it is patient again";
}

TEST(LoopGuard, PushesAgainstWhatALoopTurnsInto) {
  // This model leaves the first loop for a second, which no pressure on the first can touch.
  const auto row_after = [](Token last) {
    std::vector<float> row = looping_row(last);
    if (last == 704) row[700] = 4;
    return row;
  };
  Sampler sampler = greedy();
  int tokens = 0;
  for (Token last = 0; last < 710 && tokens < 1000; ++tokens)
    last = sampler.sample(row_after(last)).token;
  EXPECT_LT(tokens, 130);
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
  // Before the alarm, as it is about to act, while it steers, after it has let go, and at the
  // second alarm.
  for (const std::size_t at : {50, 71, 72, 73, 74, 80, 100, 300, 420, 432}) {
    Sampler sampler = greedy();
    const Token last = write(sampler, at).back().token;
    const auto rest = bits_in(std::span(wanted).subspan(at, 100));
    const SequenceState mark = sampler.state();
    Sampler fork = sampler.fork(0);
    Sampler loaded = greedy();
    loaded.load(sampler.save());
    write(sampler, 40, 3);
    sampler.roll_back(mark);
    write(sampler, 100, 3);  // Further than its memory can undo.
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
