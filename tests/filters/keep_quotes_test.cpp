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
    EXPECT_EQ(quoted_in(sampler, text), "-q--qq-----q------");
    sampler.roll_back(start);
  }
}

TEST(KeepQuotes, NeverFavoursATokenThatIsNotFirst) {
  Sampler sampler(Pipeline({std::make_shared<KeepQuotes>()}), 3, {1});
  sampler.add_prompt(std::vector<Token>{1, 1, 1, 1});
  EXPECT_EQ(sampler.sample(std::vector<float>{1, 0.9F, 0}).kept, 3);
}

}  // namespace
}  // namespace tauloop::test
