// A host that takes loops back, as the guard asks.

#include "support/examples.hpp"
#include "support/looping.hpp"

#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/filters/temperature.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>

namespace tauloop::test {
namespace {

using Text = std::vector<Token>;

Pipeline with_guard(const Pipeline& chain, const LoopGuardOptions& options = {},
                    const std::vector<std::string>& vocabulary = made_up_vocabulary()) {
  return chain.after(std::make_shared<LoopGuard>(options)).with_vocabulary(vocabulary);
}

const Pipeline top_token({std::make_shared<Temperature>(0)});

/// A generator for `looping_row`, whose text counts up from 990, and so soon comes to the loop.
struct Host {
  explicit Host(const Pipeline& pipeline = with_guard(top_token), std::uint64_t seed = 1)
      : sampler(pipeline, looping_vocab_size, {seed}) {}

  Step step(float sureness = 4) {
    const Step taken = sampler.sample(looping_row(text.empty() ? 989 : text.back(), sureness));
    text.push_back(taken.token);
    return taken;
  }

  Step until_asked(float sureness = 4) {
    Step last = step(sureness);
    while (last.rewind == 0 && text.size() < 5000) last = step(sureness);
    return last;
  }

  void rewind(int count) {
    sampler.rewind(count);
    text.resize(text.size() - static_cast<std::size_t>(count));
  }

  std::vector<std::string> go_on(int count) {
    std::vector<std::string> steps;
    while (std::ssize(steps) < count) steps.push_back(bits_of(step()));
    return steps;
  }

  /// Makes the sampler take these tokens.
  std::vector<Step> dictate(const Text& tokens) {
    std::vector<Step> steps;
    const std::vector<float> row(looping_vocab_size);
    for (const Token token : tokens) {
      sampler.prepare(row);
      steps.push_back(sampler.accept(text.emplace_back(token)));
    }
    return steps;
  }

  Sampler sampler;
  Text text;
};

Text counting(Token first, Token end, int times = 1) {
  Text text;
  for (int i = 0; i < times * (end - first); ++i) text.push_back(first + i % (end - first));
  return text;
}

TEST(Rewind, KeepsTheFirstCopyLeavesTheLoopAndEnds) {
  Host host;
  host.rewind(host.until_asked().rewind);
  Text wanted = counting(990, 1000);
  for (const Token token : counting(0, loop_period)) wanted.push_back(token);
  EXPECT_EQ(host.text, wanted);

  int guided = 0;
  while (host.text.size() < wanted.size() + 290) guided += host.step().looping ? 1 : 0;
  EXPECT_LT(std::ranges::find(host.text, 700) - host.text.begin(), 24);
  EXPECT_EQ(guided, 256) << "it lets go once the text is safely away";
}

TEST(Rewind, AHostThatIgnoresItGetsTheTokensOfSteering) {
  Host asked;
  Host steered(with_guard(top_token, {.action = LoopGuardOptions::Action::steer}));
  asked.go_on(400);
  for (int i = 0; i < 400; ++i) {
    const Step step = steered.step();
    ASSERT_EQ(step.rewind + step.held, 0);
  }
  EXPECT_EQ(asked.text, steered.text);
}

TEST(Rewind, AStreamHoldsOnlyWhileALoopFormsAndNeverRetracts) {
  Host host;
  std::size_t shown = 0;
  Step step;
  do {
    step = host.step();
    const std::size_t may_show = host.text.size() - static_cast<std::size_t>(step.held);
    ASSERT_GE(may_show, shown);
    shown = may_show;
    ASSERT_TRUE(step.held == 0 || host.text.size() > 17) << "nothing has repeated yet";
  } while (step.rewind == 0);
  EXPECT_LE(shown, 10U + 2 * loop_period) << "no third copy has been shown";

  Host sound;
  sound.dictate(counting(100, 115, 2));
  const std::vector<Step> later = sound.dictate(counting(200, 300));
  EXPECT_GT(later.front().held, 0);
  EXPECT_TRUE(
      std::all_of(later.begin() + 3, later.end(), [](Step each) { return each.held == 0; }));
}

TEST(Rewind, WhatThePromptAsksForIsNotHeldBack) {
  Host host;
  host.sampler.add_prompt(counting(100, 110, 30));
  for (const Step& step : host.dictate(counting(100, 110, 30))) ASSERT_EQ(step.held, 0);
}

TEST(Rewind, TakesTheRunUpTooButNoRecordsBeforeIt) {
  const auto kept_after = [](Token near_copies) {
    Host host;
    for (Token own = 300; own < 300 + near_copies; ++own) {
      host.dictate(counting(100, 111));
      host.dictate({own});
    }
    const int count = host.dictate(counting(100, 112, 30)).back().rewind;
    return std::ssize(host.text) - count;
  };
  EXPECT_EQ(kept_after(2), 12);
  // By now the word that changes is a field, and the lines are records.
  EXPECT_GE(kept_after(15), 15 * 12);
  EXPECT_LE(kept_after(15), 16 * 12);
}

/// A host whose tokens are bytes.
struct Writer : Host {
  Writer() : Host(with_guard(top_token, {}, bytes())) {}

  static std::vector<std::string> bytes() {
    std::vector<std::string> texts = made_up_vocabulary();
    for (std::size_t byte = 0; byte < 128; ++byte) texts[byte] = {static_cast<char>(byte)};
    return texts;
  }

  /// Writes lines until the alarm is up, and returns the last step.
  template <class Line>
  Step until_alarm(Line line) {
    Step last;
    for (int number = 1; !last.looping && number < 3000; ++number) last = write(line(number));
    EXPECT_TRUE(last.looping);
    return last;
  }

  Step write(const std::string& words) { return dictate({words.begin(), words.end()}).back(); }
};

std::string record(int number) {
  return R"({"id": )" + std::to_string(number) +
         R"(, "state": "open", "owner": "the night shift"})"
         "\n";
}

std::string reading(int day) {
  return "On day " + std::to_string(day) + " the gauge at the bridge showed " +
         std::to_string(day * day % 97) + " inches of water.\n";
}

TEST(Rewind, RowsWithDataOfTheirOwnAreNeverHeldBackOrDiscarded) {
  for (const auto line : {record, reading}) {
    const Step last = Writer().until_alarm(line);
    EXPECT_EQ(last.rewind, 0);
    EXPECT_EQ(last.held, 0);
  }
}

TEST(Rewind, SentencesThatOnlyCountAreDiscarded) {
  Writer writer;
  const Step last = writer.until_alarm([](int step) {
    return "Step " + std::to_string(step) + ": now stir the pot with a spoon.\n";
  });
  EXPECT_LT(std::ssize(writer.text) - last.rewind, 100);
}

TEST(Rewind, ALoopAfterATableTakesNoneOfItsRows) {
  const auto copies = [](int) { return reading(500); };
  const auto copied_rows = [](int number) { return reading(1 + number % 3); };
  const auto shuffled = [](int number) {
    const std::array<std::string, 3> sentences{" the gauge at the bridge showed little water.",
                                               " inches of water.\nOn day after day it rained.",
                                               " the gauge at the bridge showed no rain at all."};
    return sentences.at(static_cast<std::size_t>(number * number / 7 % 3));
  };
  for (const std::function<std::string(int)>& loop :
       {std::function<std::string(int)>(copies), {copied_rows}, {shuffled}}) {
    Writer writer;
    for (int day = 1; day <= 40; ++day) writer.write(reading(day));
    const auto table = std::ssize(writer.text);
    const int count = writer.until_alarm(loop).rewind;
    EXPECT_GE(std::ssize(writer.text) - count, table - 1) << "only the last line end may go";
    EXPECT_LT(std::ssize(writer.text) - count, table + 200);
  }
}

TEST(Rewind, CodeThatFollowsIsLeftAloneEvenIfItRepeatsEarlierCode) {
  std::vector<std::string> vocabulary = made_up_vocabulary();
  vocabulary[50] = " =";
  Text code;
  for (Token name = 100; name < 130; ++name) code.insert(code.end(), {50, 51, 52, name, 53});
  Host host(with_guard(top_token, {}, vocabulary));
  host.dictate(code);
  host.dictate(counting(960, 990));
  host.rewind(host.until_asked().rewind);
  host.dictate({700, 50, 51, 52, 99, 53});
  for (const Token token : code) {
    std::vector<float> row(looping_vocab_size);
    row[static_cast<std::size_t>(token)] = 0.01F;
    ASSERT_EQ(host.sampler.sample(row).token, token);
  }
}

TEST(Rewind, TheWayOutIsDrawnFromTheSeed) {
  const auto way_out = [](std::uint64_t seed) {
    Host host(with_guard(top_token), seed);
    host.rewind(host.until_asked().rewind);
    std::vector<float> row(looping_vocab_size, -3.01F);
    std::fill_n(row.begin() + 500, 4, 0.0F);
    return host.sampler.sample(row).token;
  };
  std::set<Token> ways;
  for (std::uint64_t seed = 0; seed < 40; ++seed) ways.insert(way_out(seed));
  EXPECT_EQ(ways, (std::set<Token>{500, 501, 502, 503}));
  EXPECT_EQ(way_out(7), way_out(7));
}

TEST(Rewind, TheLoopIsRememberedThroughSavingForksAndRollbacks) {
  Host host;
  host.go_on(17);
  const Host before = host;
  host.rewind(host.until_asked().rewind);
  const Host after = host;
  const std::vector<std::string> wanted = host.go_on(100);
  ASSERT_EQ(before.text, after.text);
  EXPECT_NE(Host(before).go_on(100), wanted);
  EXPECT_EQ(Host(after).go_on(100), wanted);

  for (Host loaded : {Host(), before, host}) {
    loaded.sampler.load(after.sampler.save());
    loaded.text = after.text;
    EXPECT_EQ(loaded.go_on(100), wanted);
  }
  for (const Host* earlier : {&after, &before}) {
    host.sampler.roll_back(earlier->sampler.state());
    host.text = earlier->text;
    EXPECT_EQ(host.sampler.save(), earlier->sampler.save());
    EXPECT_EQ(host.go_on(30), Host(*earlier).go_on(30));
  }
  EXPECT_THROW(host.sampler.roll_back(after.sampler.state()), InputError);
}

TEST(Rewind, TheControllerAndItsSectionsGoBackWithTheText) {
  const auto mirostat = std::make_shared<MirostatV2>(MuOptions{.tau = 0.3, .eta = 0.2});
  const Pipeline fixed({}, mirostat);
  const Pipeline moving = fixed.with_targets({.sections = {{Text{3}, Text{5}, 1}}});
  for (const Pipeline& pipeline : {fixed, moving}) {
    for (int kept = 1; kept < 40; ++kept) {
      Host host(with_guard(pipeline));
      std::vector<SequenceState> states;
      for (int i = 0; i < 40; ++i) {
        if (i == 1) host.sampler.set_tau(0.5, Mu::restart);
        states.push_back(host.sampler.state());
        host.step();
      }
      Host loaded(with_guard(pipeline));
      loaded.sampler.load(host.sampler.save());
      loaded.sampler.rewind(40 - kept);
      ASSERT_EQ(loaded.sampler.state(), states[static_cast<std::size_t>(kept)]) << kept;
    }
  }
  Host host(with_guard(fixed));
  host.go_on(30);
  host.sampler.set_tau(2);
  host.rewind(20);
  EXPECT_EQ(host.sampler.state().control.tau, 2) << "the host's choice is no part of the text";
}

TEST(Rewind, HasItsCapsForEachReply) {
  Host host;
  int rewinds = 0;
  const auto loop_under_a_grammar = [&] {
    for (const Step& step : host.dictate(counting(0, loop_period, 40))) {
      if (step.rewind > 0) return true;
    }
    return false;
  };
  while (loop_under_a_grammar()) {
    host.rewind(40 * loop_period);
    ASSERT_LT(++rewinds, 100);
  }
  EXPECT_EQ(rewinds, LoopGuardOptions::most_rewinds);
  EXPECT_EQ(host.step().held, 0);
  host.sampler.add_prompt(Text{500});
  host.dictate(counting(20, 27, 40));
  EXPECT_GT(host.step().rewind, 0);

  Host patient(with_guard(top_token, {.patience = 80'000}));
  const Step last = patient.dictate(counting(0, loop_period, 10'000)).back();
  EXPECT_TRUE(last.looping && last.rewind == 0 && last.held == 0);
}

TEST(Rewind, RefusesWhatWasNotGeneratedAndChangesNothing) {
  Host host;
  host.go_on(5);
  host.sampler.add_prompt(Text{1});
  host.go_on(3);
  const std::vector<std::byte> saved = host.sampler.save();
  for (const int count : {0, -1, 4}) EXPECT_THROW(host.sampler.rewind(count), InputError);
  EXPECT_EQ(host.sampler.save(), saved);
  Host unguarded(top_token);
  unguarded.step();
  EXPECT_THROW(unguarded.rewind(1), InputError);
}

}  // namespace
}  // namespace tauloop::test
