#include <tauloop/experiments/answers.hpp>

#include <gtest/gtest.h>

namespace tauloop {
namespace {

TEST(Answers, ContainsTakesWholeWordsInAnyLetterCase) {
  const auto contains = [](const char* text, const char* answer) {
    return is_correct(text, answer, Scoring::contains);
  };
  EXPECT_TRUE(contains("It is **PARIS**.", " Paris\n"));
  EXPECT_TRUE(contains("in new\n  york", "New York"));
  EXPECT_TRUE(contains("ZÜRICH", "Zürich"));
  EXPECT_TRUE(contains("首都は東京です", "東京")) << "a script without spaces";
  EXPECT_TRUE(contains("I use C++.", "c++"));
  EXPECT_FALSE(contains("I do not know", "no"));
  EXPECT_FALSE(contains("a comparison", "Paris"));
  EXPECT_FALSE(contains("café", "caf"));
  EXPECT_FALSE(contains("", "a"));

  EXPECT_TRUE(contains("That makes $1,200.00 in all, over 3 days.", "1200"));
  EXPECT_FALSE(contains("It is 142, or 4.2, or -42.", "42"));
  EXPECT_FALSE(contains("CO2 and H2O", "2"));
  EXPECT_TRUE(contains("I don’t", "don't"));
  EXPECT_FALSE(contains("Agent 7", "007")) << "a code is text";
}

TEST(Answers, ANumberIsReadAsPeopleWriteItAndIsMatchedWhole) {
  for (const auto& [text, answer] : {std::pair("It is 2.5.", "2,5"),
                                     {"about 2,50", "2,5"},
                                     {"about 2,5", "2.5"},
                                     {"(0.125,0.375)", "0.125"},
                                     {"1, 2, 3. So 3", "3"},
                                     {"0.5 or 50%", "0.5"},
                                     {"1,200.50 in all", "1.200,5"},
                                     {"1.200,5", "1.200,5"},
                                     {"so -4", "−4"},
                                     {"2.5", "2.5E+00"},
                                     {"0.025", "2.5e-2"},
                                     {"3e8 m/s", "300000000"},
                                     {"take 1/2.", "1/2"},
                                     {"on 12/25/2020", "2020"},
                                     {"1, 2, 3", "1, 2, 3"},
                                     {"it is 4", "+4"}})
    EXPECT_TRUE(is_correct(text, answer, Scoring::contains)) << text << " for " << answer;
  for (const auto& [text, answer] : {std::pair("1/2", "2"),
                                     {"1/2", "1"},
                                     {"11/2", "1/2"},
                                     {"2,5", "5"},
                                     {"Not 1, 2, 3 or 4", "3"},
                                     {"Not 1, 2, 3 or 4", "4"},
                                     {"at 3:30", "30"},
                                     {"12,5", "2,5"},
                                     {"4", "−4"},
                                     {"2.5", "2.5E+01"},
                                     {"3e8", "8"},
                                     {"1200", "120"}})
    EXPECT_FALSE(is_correct(text, answer, Scoring::contains)) << text << " for " << answer;
  EXPECT_FALSE(is_correct("Not 1, 2, 3 or 4", "3", Scoring::last_number));
  EXPECT_TRUE(is_correct("so it is 2,5.", "2.5", Scoring::last_number));
}

TEST(Answers, ALetterIsTheTextsChoice) {
  for (const auto& [text, choice] : {std::pair("A", 'A'),
                                     {" **(b)** Paris", 'B'},
                                     {"a dog", '-'},
                                     {"A dog barks, i.e. I'd pick C.", 'C'},
                                     {"I think it is d", 'D'},
                                     {"A is right.", 'A'},
                                     {"It must be A because it flies.", 'A'},
                                     {"C, because A is wrong", 'C'},
                                     {"A) cat\nB) dog\nC) hen", '-'},
                                     {"A) cat\nB) dog\nThe answer is: 'B'.", 'B'},
                                     {"B. No, wait. Answer: option A", 'A'},
                                     {"Either A or B", '-'},
                                     {"The answer is a cat, so (E)", 'E'},
                                     {"Send an e-mail", '-'},
                                     {"", '-'}}) {
    for (char answer = 'A'; answer <= 'J'; ++answer) {
      EXPECT_EQ(is_correct(text, {&answer, 1}, Scoring::contains), answer == choice)
          << text << " for " << answer;
    }
  }
  EXPECT_TRUE(is_correct("Na is sodium, and K a metal too", "K", Scoring::contains));
}

TEST(Answers, ExactIgnoresOnlyWhiteSpaceAtTheEnds) {
  EXPECT_TRUE(is_correct(" Paris\n", "Paris", Scoring::exact));
  EXPECT_FALSE(is_correct("Paris.", "Paris", Scoring::exact));
  EXPECT_FALSE(is_correct("paris", "Paris", Scoring::exact));
}

TEST(Answers, LastNumberComparesValues) {
  const auto ends_in = [](const char* text, const char* answer) {
    return is_correct(text, answer, Scoring::last_number);
  };
  EXPECT_TRUE(ends_in("48 + 24 = 72.", "She sold 48/2 = 24 in May.\n#### 72"));
  EXPECT_TRUE(ends_in("about 1,000,000.0 of them", "1000000"));
  EXPECT_TRUE(ends_in("it falls to −5", "-5"));
  EXPECT_TRUE(ends_in("pages 3-5", "5")) << "a dash between numbers is no sign";
  EXPECT_TRUE(ends_in("half is .5", "0.50"));
  EXPECT_TRUE(ends_in("1,2,3", "3"));
  EXPECT_FALSE(ends_in("72, so 73", "72"));
  EXPECT_FALSE(ends_in("seventy-two", "72"));
  EXPECT_FALSE(ends_in("12345678901234567891", "12345678901234567890"))
      << "one and the same double";

  EXPECT_NE(problem_with("none", Scoring::last_number), "");
  EXPECT_NE(problem_with("1,5", Scoring::last_number), "");
  EXPECT_EQ(problem_with("1,500", Scoring::last_number), "");
}

}  // namespace
}  // namespace tauloop
