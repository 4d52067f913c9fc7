// The trap rule, on the model-labelled texts of fixtures/traps and on small synthetic ones.

#include <tauloop/experiments/traps.hpp>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace tauloop {
namespace {

struct Text {
  std::vector<Token> tokens;
  std::vector<double> surprises;
  std::vector<std::string> texts;

  Text& add(Token token, double bits, const std::string& text = " word") {
    tokens.push_back(token);
    surprises.push_back(bits);
    texts.push_back(text);
    return *this;
  }

  /// Adds a token that the text does not have yet.
  Text& add_new(double bits) { return add(100'000 + static_cast<Token>(tokens.size()), bits); }

  Text& prose(int size) {
    for (int i = 0; i < size; ++i) add_new(i % 2 == 0 ? 2 : 6);
    return *this;
  }

  Text& noise(int size) {
    for (int i = 0; i < size; ++i) add_new(13);
    return *this;
  }

  Text& loop(int size, int period) {
    for (int i = 0; i < size; ++i) add(1000 + i % period, 0.1);
    return *this;
  }

  /// Adds a line such as "Chapter 12", with a token for each digit.
  Text& numbered_line(int number) {
    add(10, 1, "Chapter").add(11, 1, " ");
    for (const char digit : std::to_string(number)) add(digit - '0', 1, {digit});
    return add(12, 1, "\n");
  }

  Mark mark() const { return mark_traps(tokens, surprises, texts); }
};

struct Labelled {
  std::string id;
  std::string label;
  std::string kind;
  std::string mark;
};

std::vector<Labelled> mark_file(const std::string& name) {
  std::ifstream file(std::filesystem::path(TAULOOP_FIXTURES) / "traps" / name);
  std::vector<Labelled> marked;
  for (std::string line; std::getline(file, line);) {
    const auto json = nlohmann::json::parse(line);
    Text text;
    json.at("tokens").get_to(text.tokens);
    json.at("surprises").get_to(text.surprises);
    json.at("texts").get_to(text.texts);
    marked.push_back({json.at("id").get<std::string>(), json.at("label").get<std::string>(),
                      json.at("kind").get<std::string>(), std::string(name_of(text.mark().trap))});
  }
  return marked;
}

TEST(TrapRule, HasPrecisionAndRecallOfNineTenthsOnHeldOutTexts) {
  const std::vector<Labelled> texts = mark_file("held_out.jsonl");
  ASSERT_EQ(texts.size(), 92U);
  for (const std::string trap : {"bored", "confused"}) {
    double labelled = 0;
    double marked = 0;
    double both = 0;
    for (const Labelled& text : texts) {
      if (text.label == trap) ++labelled;
      if (text.mark == trap) ++marked;
      if (text.label == trap && text.mark == trap) ++both;
    }
    EXPECT_GE(labelled, 20) << trap;
    EXPECT_GE(both / marked, 0.9) << "precision of " << trap;
    EXPECT_GE(both / labelled, 0.9) << "recall of " << trap;
  }
}

TEST(TrapRule, MarksNoRecoveryAndNoHumanText) {
  int checked = 0;
  for (const char* name : {"tuning.jsonl", "held_out.jsonl"}) {
    for (const Labelled& text : mark_file(name)) {
      if (text.kind != "recovery" && text.kind != "human") continue;
      EXPECT_EQ(text.mark, "neither") << text.id;
      ++checked;
    }
  }
  EXPECT_EQ(checked, 39);
}

TEST(TrapRule, MarksGreedyGpt2AfterThePapersPromptAsBored) {
  const std::vector<Labelled> texts = mark_file("tuning.jsonl");
  const auto shannon = std::ranges::find(texts, "shannon", &Labelled::id);
  ASSERT_NE(shannon, texts.end());
  EXPECT_EQ(shannon->mark, "bored");
}

TEST(TrapRule, ALoopBeginsAtTheEndOfItsFirstRepeatedTrigram) {
  const Mark mark = Text().prose(200).loop(100, 10).mark();
  EXPECT_EQ(mark.trap, Trap::bored);
  EXPECT_EQ(mark.onset, 212U);
}

TEST(TrapRule, NoiseBeginsAtItsFirstToken) {
  const Mark mark = Text().prose(120).noise(100).mark();
  EXPECT_EQ(mark.trap, Trap::confused);
  EXPECT_EQ(mark.onset, 120U);
  EXPECT_EQ(Text().noise(100).mark().onset, 0U);
}

TEST(TrapRule, ATextThatLeavesATrapIsNeither) {
  EXPECT_EQ(Text().loop(200, 10).prose(25).mark().trap, Trap::neither);
  EXPECT_EQ(Text().loop(60, 10).prose(140).mark().trap, Trap::neither);
  EXPECT_EQ(Text().noise(200).prose(25).mark().trap, Trap::neither);
}

TEST(TrapRule, RareWordsAmongEasyOnesAreNotNoise) {
  Text text;
  for (int i = 0; i < 50; ++i) text.add_new(1).add_new(16);
  EXPECT_EQ(text.mark().trap, Trap::neither);
}

TEST(TrapRule, ACounterIsALoopButOtherNumbersAreNot) {
  const auto chapters = [](int step) {
    Text text;
    for (int number = step; number <= 40 * step; number += step)
      text.add(1000, 1, "Chapter").add(number, 1, " " + std::to_string(number)).add(1001, 1, "\n");
    return text.mark().trap;
  };
  EXPECT_EQ(chapters(1), Trap::bored);
  EXPECT_EQ(chapters(7), Trap::neither);
}

TEST(TrapRule, ACounterMayBeSpelledDigitByDigit) {
  Text text;
  for (int number = 1; number <= 14; ++number) text.numbered_line(number);
  EXPECT_EQ(text.mark().trap, Trap::bored);
  EXPECT_EQ(mark_traps(text.tokens, text.surprises, {}).trap, Trap::neither);
}

TEST(TrapRule, RepeatsCountOnlyWithinAThousandTokens) {
  EXPECT_EQ(Text().loop(1100, 1000).mark().trap, Trap::bored);
  EXPECT_EQ(Text().loop(1100, 1001).mark().trap, Trap::neither);
}

TEST(TrapRule, EmptyAndShortTextsAreNeither) {
  EXPECT_EQ(mark_traps({}, {}, {}).trap, Trap::neither);
  for (int size = 1; size < 40; ++size) {
    EXPECT_EQ(Text().noise(size).mark().trap, Trap::neither) << size;
    EXPECT_EQ(Text().loop(size, 1).mark().trap, Trap::neither) << size;
  }
}

TEST(TrapRule, TakesMissingTextsAndNumbersOfAnyLength) {
  Text text;
  for (int i = 0; i < 100; ++i) text.add(9, 0.1, "9");
  EXPECT_EQ(text.mark().trap, Trap::bored);
  EXPECT_EQ(mark_traps(text.tokens, text.surprises, {}).trap, Trap::bored);
}

TEST(TrapRule, TakesAMillionTokens) {
  EXPECT_EQ(Text().prose(500'000).loop(500'000, 10).mark().onset, 500'012U);
}

}  // namespace
}  // namespace tauloop
