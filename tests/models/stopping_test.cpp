#include <tauloop/core/error.hpp>
#include <tauloop/models/stopping.hpp>
#include <tauloop/models/text.hpp>

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace tauloop {
namespace {

constexpr std::array<Token, 1> end_tokens{9};

TEST(Text, CharactersAreHeldBackUntilWhole) {
  TextAssembler assembler;
  EXPECT_EQ(assembler.add("a\xF0\x9F"), "a");
  EXPECT_EQ(assembler.add("\x99"), "");
  EXPECT_EQ(assembler.add("\x82\xFFz\xC3"), "🙂\uFFFDz");
  EXPECT_EQ(assembler.finish(), "\uFFFD");
}

TEST(Stopping, WhatMayBeginAStopTextIsHeldBack) {
  const StopRules rules{EndOfText::stop, {"\nQ:"}};
  StopWatcher watcher(rules, end_tokens);
  EXPECT_EQ(watcher.add({1}, "a\n"), "a");
  EXPECT_EQ(watcher.add({1}, "Qu"), "\nQu");
  EXPECT_EQ(watcher.add({1}, "\nQ"), "");
  EXPECT_FALSE(watcher.ended());
  StopWatcher other = watcher;
  EXPECT_EQ(watcher.add({1}, ": more"), "");
  EXPECT_EQ(watcher.finish(), Finish::stop);
  EXPECT_EQ(other.add({9}, "<|im_end|>"), "\nQ");
  EXPECT_EQ(other.finish(), Finish::end_of_text);
}

TEST(Stopping, ATextIsCutAtItsFirstStopTextHoweverItIsSplit) {
  std::mt19937 random(1);
  const auto letters = [&](std::size_t most) {
    std::string text(1 + random() % most, 'a');
    for (char& letter : text) letter = static_cast<char>('a' + random() % 3);
    return text;
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const StopRules rules{EndOfText::go_on, {letters(5), letters(5)}};
    StopWatcher watcher(rules, end_tokens);
    std::string whole;
    std::string shown;
    std::size_t found = whole.npos;
    for (int token = 0; token < 8 && found == whole.npos; ++token) {
      const std::string piece = letters(3);
      shown += watcher.add({9}, piece);
      whole += piece;
      found = std::min(whole.find(rules.texts[0]), whole.find(rules.texts[1]));
    }
    ASSERT_EQ(watcher.ended(), found != whole.npos);
    ASSERT_EQ(shown + watcher.flush(), whole.substr(0, found));
  }
}

TEST(Stopping, StopTextsAreChecked) {
  using Texts = std::vector<std::string>;
  for (const Texts& bad : {Texts{""}, Texts{"\xFF"}, Texts{std::string(1025, 'a')}, Texts(65, "a")})
    EXPECT_THROW(check_stop_texts(bad, "stop"), InputError);
  EXPECT_EQ(check_stop_texts(Texts{"\n"}, "stop"), "");
  EXPECT_NE(check_stop_texts(Texts{"\\n"}, "stop"), "");
}

}  // namespace
}  // namespace tauloop
