#include "support/examples.hpp"
#include "support/looping.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/loops/loop_detector.hpp>

#include <gtest/gtest.h>

#include <functional>

namespace tauloop::test {
namespace {

using Line = std::function<std::string(int)>;

const std::string sentence = "Then we walked down the long road to see her again. ";

std::string lines(int count, const Line& line) {
  std::string text;
  for (int i = 1; i <= count; ++i) text += line(i);
  return text;
}

std::string times(int count, const std::string& unit) {
  return lines(count, [&](int /*number*/) { return unit; });
}

/// Words that never make the same phrase twice.
std::string prose(int words, Random& random) {
  return lines(words, [&](int /*number*/) { return made_up_word(random() % 10'000); });
}

Verdict highest(const std::string& text, const std::string& prompt = "", int patience = 80) {
  LoopDetector detector(prompt, patience);
  detector.feed(text);
  return detector.highest();
}

/// How many copies it takes to raise the alarm.
int copies_to_alarm(const Line& line, const std::string& prompt = "", int patience = 80) {
  LoopDetector detector(prompt, patience);
  int copies = 1;
  while (copies < 100'000 && detector.feed(line(copies)) != Verdict::loop) ++copies;
  return copies;
}

int copies_to_alarm(const std::string& unit, const std::string& prompt = "", int patience = 80) {
  return copies_to_alarm([&](int /*number*/) { return unit; }, prompt, patience);
}

TEST(LoopDetector, ItsPatienceDependsOnWhatRepeats) {
  // Two copies are free, and then come the limits: 55 words of prose, 200 in a numbered list, 120
  // of a few that go round, 500 other words, 1,500 characters of filler, 4,000 of letters, and
  // 7,000 of anything else.
  EXPECT_EQ(copies_to_alarm(sentence), 7);
  EXPECT_EQ(copies_to_alarm([](int i) { return std::to_string(i) + ". " + sentence + "\n"; }), 21);
  EXPECT_EQ(copies_to_alarm("I have had a few years. "), 32);
  EXPECT_EQ(copies_to_alarm("<div class=\"cell\"></div>\n"), 110);
  EXPECT_EQ(copies_to_alarm("          "), 172);
  EXPECT_EQ(copies_to_alarm("R U L D F "), 404);
  EXPECT_EQ(copies_to_alarm("0 0 1 0 0\n"), 704);
  EXPECT_EQ(highest("```\n" + times(40, sentence)), Verdict::suspected) << "code gets more";
  EXPECT_EQ(highest("```\n```\n" + times(40, sentence)), Verdict::loop);
}

TEST(LoopDetector, AParagraphsThirdCopyIsEnoughButAChorusMayComeFourTimes) {
  Random random(8);
  EXPECT_EQ(copies_to_alarm(prose(60, random) + ".\n"), 3);
  EXPECT_EQ(copies_to_alarm(lines(5, [&](int) { return prose(10, random) + "\n"; })), 5);
}

TEST(LoopDetector, PatienceScalesTheLimits) {
  EXPECT_EQ(copies_to_alarm("0 0 1 0 0\n", "", 8), 74);
  EXPECT_EQ(copies_to_alarm(sentence, "", 800), 52);
  EXPECT_THROW(LoopDetector("", 0), InputError);
  EXPECT_THROW(LoopDetector("", 1'000'001), InputError);
}

TEST(LoopDetector, KnowsWhereTheLoopBeganAndLetsItsVerdictFall) {
  Random random(1);
  const std::string start = "Schön." + prose(300, random) + "!\n";
  LoopDetector detector;
  EXPECT_EQ(detector.feed(start + times(2, sentence)), Verdict::sound);
  EXPECT_EQ(detector.loop_start(), std::nullopt);
  EXPECT_EQ(detector.feed(times(2, sentence)), Verdict::suspected);
  EXPECT_EQ(detector.feed(times(20, sentence)), Verdict::loop);
  EXPECT_EQ(detector.feed(prose(40, random)), Verdict::sound);
  EXPECT_EQ(detector.feed(times(30, "And this is another loop of quite a few words. ")),
            Verdict::loop);
  EXPECT_EQ(detector.highest(), Verdict::loop);
  const std::uint64_t second_copy = start.size() + sentence.size();
  EXPECT_EQ(detector.loop_start(), (TextOffset{second_copy, second_copy - 1}));
}

TEST(LoopDetector, SeesLongPeriods) {
  Random random(2);
  for (const int words : {300, 3000, 32'768}) {
    const std::string unit = lines(words, [&](int) { return prose(1, random) + ",;"; });
    LoopDetector detector;
    EXPECT_NE(detector.feed(times(2, unit)), Verdict::loop) << words;
    EXPECT_EQ(detector.feed(times(3, unit)), Verdict::loop) << words;
    EXPECT_EQ(detector.loop_start().value_or(TextOffset{}).bytes, unit.size() + 1) << words;
  }
}

TEST(LoopDetector, SeesALoopLongAfterItsMemoryHasWrapped) {
  Random random(3);
  const std::string start = prose(300'000, random) + "!\n";
  LoopDetector detector;
  EXPECT_EQ(detector.feed(start), Verdict::sound);
  EXPECT_EQ(detector.feed(times(8, sentence)), Verdict::loop);
  EXPECT_EQ(detector.loop_start().value_or(TextOffset{}).bytes, start.size() + sentence.size());
}

TEST(LoopDetector, SeesLoopsThatAreNotExact) {
  Random random(4);
  for (const int period : {12, 40, 150}) {
    const auto word = [&](int i) {
      return made_up_word(random() % 10 == 0 ? random() % 10'000 : i % period);
    };
    EXPECT_EQ(highest(lines(2000, word)), Verdict::loop) << "a tenth changed, at " << period;
  }
  const auto number = [&] { return std::to_string(random() % 1000); };
  const std::vector<Line> kinds{
      [&](int) {
        return std::string("The ") + (random() % 2 == 0 ? "color" : "colour") + sentence;
      },
      [&](int) {
        return "At " + number() + " the old tank holds " + number() + " litres and we add " +
               number() + " more to it.\n";
      },
      [&](int) { return lines(20, [&](int) { return std::string(1, " \t\n\r"[random() % 4]); }); },
      [&](int) { return " #Happy" + prose(1, random).replace(0, 1, "X") + "Day"; },
      [](int) { return std::string("今日は川まで歩きました。"); },
      [](int) { return std::string("ฉันเดินไปที่แม่น้ำวันนี้"); },
      [](int) { return std::string("Сегодня мы долго шли вдоль реки к старому дому. "); },
      [](int) { return std::string("abcabcabdabcabcabdabcabcabd"); }};
  for (const Line& kind : kinds) EXPECT_EQ(highest(lines(250, kind)), Verdict::loop) << kind(1);
}

TEST(LoopDetector, SparesWhatRightlyRepeats) {
  Random random(5);
  const auto number = [&](unsigned below) { return std::to_string(random() % below); };
  const std::string chorus = lines(5, [&](int) { return prose(8, random) + "\n"; });
  const std::string letter = prose(200, random) + "\n";
  const std::function<std::string(int, int, int)> hanoi = [&](int disk, int from, int to) {
    if (disk == 0) return std::string();
    return hanoi(disk - 1, from, 6 - from - to) + "Move disk " + std::to_string(disk) +
           " from peg " + std::to_string(from) + " to peg " + std::to_string(to) + "\n" +
           hanoi(disk - 1, 6 - from - to, to);
  };
  const std::vector<std::string> texts{
      lines(1000,
            [&](int) {
              return R"({"name": ")" + prose(1, random) +
                     R"(", "role": "viewer", "active": true},)";
            }),
      lines(500,
            [&](int i) {
              return R"({"id": )" + std::to_string(i) + R"(, "width": )" + number(99) + "},\n";
            }),
      lines(300,
            [&](int) {
              return "The capital of" + prose(1, random) + " is a lovely old city by the sea.\n";
            }),
      lines(30, [&](int) { return "Dear" + prose(1, random) + ",\n" + letter; }),
      lines(6, [&](int) { return letter + "Let me check that." + prose(40, random); }),
      lines(3, [&](int) { return prose(40, random) + chorus; }) + times(3, chorus),
      lines(99,
            [](int i) {
              const std::string bottles = std::to_string(100 - i) + " bottles of beer";
              return bottles + " on the wall, " + bottles +
                     ".\nTake one down and pass it around.\n";
            }),
      lines(80, [&](int) { return lines(80, [&](int) { return number(2) + " "; }) + "\n"; }),
      times(50, times(50, "0 ") + "\n"),
      lines(9000, [](int i) { return std::to_string(i) + ", "; }),
      hanoi(9, 1, 3)};
  for (const std::string& text : texts)
    EXPECT_NE(highest(text), Verdict::loop) << text.substr(0, 100);
}

TEST(LoopDetector, CopyingThePromptIsNotEvenSuspected) {
  Random random(6);
  for (const std::string& file : {times(400, sentence), times(9000, "0,"), times(5000, " \n")}) {
    const std::string prompt = "Copy this.\n" + file + "\nThanks." + prose(2000, random);
    EXPECT_EQ(highest(file), Verdict::loop);
    EXPECT_EQ(highest(times(2, file + "\nAnd again:\n"), prompt), Verdict::sound);
    EXPECT_EQ(highest(times(5, file), prompt), Verdict::loop) << "but it must end";
  }
  const std::string translated =
      times(300, "Puis nous avons descendu la longue route pour la voir.\n");
  EXPECT_EQ(highest(translated, "```\n" + times(300, sentence + "\n")), Verdict::sound);
  EXPECT_EQ(highest(translated, times(300, "0 0 0 0\n")), Verdict::loop);
}

TEST(LoopDetector, WhatThePromptAsksForGetsTheLongestPatience) {
  const int longest = 20'000 / static_cast<int>(sentence.size());
  EXPECT_NEAR(copies_to_alarm(sentence, "Schreibe hundertmal: " + sentence), longest, 10);
  EXPECT_NEAR(copies_to_alarm(sentence, "Write \"" + sentence + "\" 2,000 times"), 2000, 10);
  EXPECT_NEAR(copies_to_alarm(sentence, "Schreibe hundertmal: " + sentence, 40), longest / 2.0, 10);
  EXPECT_LT(copies_to_alarm(sentence, times(4, sentence)), 16) << "it only goes on with a loop";
  EXPECT_NEAR(copies_to_alarm(sentence, "Write any sentence 60 times."), 60, 10);
  EXPECT_EQ(copies_to_alarm(sentence, "What is 60 times 3, as of 1950?"), 7);
  EXPECT_EQ(highest(times(100, times(100, "0 ") + "\n"), "A 100 by 100 grid."), Verdict::sound);
  EXPECT_EQ(highest(times(144, "<div class=\"cell\"></div>\n"), "A 12x12 board."), Verdict::sound);
  EXPECT_EQ(highest(times(2000, "light, "), "Repeat the word light."), Verdict::sound);
  EXPECT_EQ(highest(times(2000, "light, "), "What rhymes with light?"), Verdict::loop);
  const Line row = [](int i) { return "On day " + std::to_string(i) + " " + sentence + "\n"; };
  EXPECT_EQ(highest(lines(500, row)), Verdict::loop);
  EXPECT_EQ(highest(lines(500, row), "Give me 500 rows."), Verdict::sound);
}

TEST(LoopDetector, NumberedRecordsAreDataEvenIfTheyHoldASentence) {
  const std::pair<const char*, const char*> records[] = {
      {"INSERT INTO guests (id, role, credits) VALUES (", ", 'guest', 0);\n"},
      {R"({"id": )", ", \"note\": \"nobody has been assigned to this yet\"},\n"},
      {"| ", " | not yet started | nobody has been assigned |\n"},
      {"<li id=\"r", "\">Nobody has been assigned to this yet</li>\n"},
      {"", ",not yet started,nobody has been assigned\n"}};
  for (const auto& record : records) {
    const Line row = [&](int i) { return record.first + std::to_string(i) + record.second; };
    EXPECT_GT(copies_to_alarm(row), 400) << row(1);
    EXPECT_LT(copies_to_alarm(row), 700) << "4,000 words are a loop all the same: " << row(1);
  }
}

TEST(LoopDetector, ASentenceFromTheMiddleOfASourceWasNotAskedFor) {
  const std::string source = "The day was hot. " + sentence + "She was not at home.";
  EXPECT_LT(copies_to_alarm(sentence, "Summarise: " + source), 10);
  EXPECT_GT(copies_to_alarm(sentence, "Repeat the second sentence: " + source), 300);
  EXPECT_GT(copies_to_alarm(sentence, "Fill a page with this. " + sentence), 300);
}

TEST(LoopDetector, HowTheTextIsCutMakesNoDifference) {
  Random random(7);
  const std::vector<std::string> parts{sentence,
                                       "é",
                                       "漢字",
                                       "🦆",
                                       "\n",
                                       "    ",
                                       "12. ",
                                       "```",
                                       "#Tag",
                                       "\xE3",
                                       "\x80",
                                       "\xFF",
                                       std::string(1, '\0')};
  int loops = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const auto some = [&](int /*number*/) { return parts[random() % parts.size()]; };
    const std::string text = lines(20, some) + times(30, lines(3, some)) + lines(5, some);
    LoopDetector whole("", 8);
    LoopDetector cut("", 8);
    whole.feed(text);
    for (std::size_t done = 0, size = 0; done < text.size(); done += size)
      cut.feed(std::string_view(text).substr(done, size = random() % 5));
    ASSERT_EQ(cut.verdict(), whole.verdict());
    ASSERT_EQ(cut.highest(), whole.highest());
    ASSERT_EQ(cut.loop_start(), whole.loop_start());
    loops += whole.highest() == Verdict::loop ? 1 : 0;
  }
  EXPECT_GT(loops, 20);
  EXPECT_LT(loops, 180);
}

}  // namespace
}  // namespace tauloop::test
