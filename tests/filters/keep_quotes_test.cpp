#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/keep_quotes.hpp>

#include <gtest/gtest.h>

namespace tauloop::test {
namespace {

/// A letter for each token of `text`, given as the top one: 'q' where it was kept alone.
std::string quoted_in(Sampler& sampler, const std::vector<Token>& text) {
  std::string marks;
  for (const Token token : text) {
    std::vector<float> row(10);
    row[static_cast<std::size_t>(token)] = 0.1F;
    sampler.prepare(row);
    marks += sampler.accept(token).kept == 1 ? 'q' : '-';
  }
  return marks;
}

TEST(KeepQuotes, ProtectsEachPartOfThePromptOnce) {
  Sampler sampler(Pipeline({std::make_shared<KeepQuotes>()}), 10, {1});
  sampler.add_prompt(std::vector<Token>{1, 2, 3, 4, 5, 6});
  const SequenceState start = sampler.state();
  const std::vector<Token> text{9, 3, 1, 2, 3, 4, 6, 1, 2, 3, 4, 5, 9, 8, 7, 9, 8, 7};
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(quoted_in(sampler, text), "----qq-----q------");
    sampler.roll_back(start);
  }
}

TEST(KeepQuotes, FinishesAQuotationButNeverStartsOne) {
  Sampler sampler(Pipeline({std::make_shared<KeepQuotes>()}), 10, {1});
  sampler.add_prompt(std::vector<Token>{1, 2, 3, 4, 5, 1, 2});
  EXPECT_EQ(quoted_in(sampler, {3, 4, 5}), "-qq");
}

TEST(KeepQuotes, DoesNotProtectTheModelsEarlierReplies) {
  using Tokens = std::vector<Token>;
  // The marks are 0 to 3. The user says 4 5 6, and the model 7 8 9.
  for (const auto& [marks, user, model] :
       std::vector<std::tuple<std::vector<std::string>, Tokens, Tokens>>{
           {{"<|im_start|>", "user", "ass", "istant"}, {0, 1}, {0, 2, 3}},
           {{"<start_of_turn>", "user", "model", "\n"}, {0, 1, 3}, {0, 2, 3}},
           {{"<|start_header_id|>", "user", "assistant", "<|end_header_id|>"},
            {0, 1, 3},
            {0, 2, 3}},
           {{"<|user|>", "<|assistant|>", "<think>", ""}, {0}, {1, 2}},
           {{"[INST]", "[/INST]", "", ""}, {0}, {1}}}) {
    std::vector<std::string> texts = marks;
    texts.insert(texts.end(), {"model", " b", " c", " d", " e", " f"});
    Sampler sampler(Pipeline({std::make_shared<KeepQuotes>()}).with_vocabulary(texts), 10, {1});
    for (const Tokens& part : {model, {7, 8, 9}, user, {4, 5, 6}, model}) sampler.add_prompt(part);
    EXPECT_EQ(quoted_in(sampler, {7, 8, 9, 4, 5, 6}), "-----q") << marks[0];
  }
}

TEST(KeepQuotes, StaysOutOfAChatInPlainText) {
  using Tokens = std::vector<Token>;
  const std::vector<std::string> texts{"Ann", "Bo", ":",  "Note", " a",
                                       " b",  " c", " d", " e",   " f"};
  Sampler sampler(Pipeline({std::make_shared<KeepQuotes>()}).with_vocabulary(texts), 10, {1});
  sampler.add_prompt(Tokens{0, 2, 4, 1, 2, 5, 0, 2, 6, 1, 2, 7, 8, 9, 4, 4, 4, 4, 4, 4});
  const SequenceState before_cue = sampler.state();
  for (const auto& [cue, marks] :
       {std::pair(Tokens{1, 2}, "---"), {{3, 2}, "-qq"}, {{1, 2, 5}, "---"}, {{}, "-qq"}}) {
    sampler.add_prompt(cue);
    EXPECT_EQ(quoted_in(sampler, {7, 8, 9}), marks);
    sampler.roll_back(before_cue);
  }
  sampler.reset({1});
  sampler.add_prompt(Tokens{0, 2, 4, 1, 2, 7, 8, 9, 0, 2, 5, 1, 2});
  EXPECT_EQ(quoted_in(sampler, {7, 8, 9}), "---") << "already in the second reply";
}

TEST(KeepQuotes, WithIdsAloneStaysOutOfWhatMayBeAChat) {
  Sampler sampler(Pipeline({std::make_shared<KeepQuotes>()}), 10, {1});
  // 0 begins a reply, and 2 and 3 are an empty thought that only the last one has.
  sampler.add_prompt(std::vector<Token>{1, 0, 4, 5, 6, 1, 0, 7, 8, 9, 1, 0, 2, 3});
  EXPECT_EQ(quoted_in(sampler, {7, 8, 9}), "---");
  sampler.add_prompt(std::vector<Token>{1});
  EXPECT_EQ(quoted_in(sampler, {4, 5, 6}), "---") << "a later prompt does not bring it back";
}

TEST(KeepQuotes, NeverFavoursATokenThatIsNotFirst) {
  Sampler sampler(Pipeline({std::make_shared<KeepQuotes>()}), 3, {1});
  sampler.add_prompt(std::vector<Token>{1, 1, 1, 1});
  const std::vector<float> first{0, 1, 0};
  sampler.prepare(first);
  sampler.accept(1);
  EXPECT_EQ(sampler.sample(std::vector<float>{1, 0.9F, 0}).kept, 3);
}

}  // namespace
}  // namespace tauloop::test
