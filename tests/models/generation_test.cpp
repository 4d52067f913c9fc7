// The generation loop and scoring, on a model that records what it is asked.

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/models/generation.hpp>
#include <tauloop/models/scoring.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace tauloop {
namespace {

using Sequence = std::vector<Token>;

/// Its tokens are the letters a to h. "h" ends a text, and its logits depend on the whole sequence.
class LetterModel final : public LanguageModel {
 public:
  static constexpr int letters = 8;

  static std::array<float, letters> logits_after(std::span<const Token> tokens) {
    std::seed_seq seeds(tokens.begin(), tokens.end());
    std::minstd_rand random(seeds);
    std::array<float, letters> row{};
    for (float& logit : row) logit = static_cast<float>(random() % 100) / 50;
    return row;
  }

  const ModelInfo& info() const override { return about; }
  Sequence encode(std::string_view /*text*/) const override { return {}; }
  std::string_view text_of(Token token) const override {
    return std::string_view("abcdefgh").substr(static_cast<std::size_t>(token), 1);
  }
  void reserve(int sequences, int /*capacity*/) override { room_ = sequences; }

  std::unique_ptr<Cache> new_cache(int capacity, const Cache* prefix) override {
    auto made = std::make_unique<Memory>();
    made->counted = open_;
    made->capacity = capacity;
    EXPECT_LE(open_.use_count() - 1, room_) << "more sequences than were reserved";
    if (prefix != nullptr) made->tokens = static_cast<const Memory*>(prefix)->tokens;
    return made;
  }

  void forward(std::span<const Feed> feeds, std::span<float> logits) override {
    auto next = logits.begin();
    for (const Feed& feed : feeds) {
      Memory& memory = *static_cast<Memory*>(feed.cache);
      memory.tokens.insert(memory.tokens.end(), feed.tokens.begin(), feed.tokens.end());
      EXPECT_LE(std::ssize(memory.tokens), std::min(memory.capacity, about.context));
      computed += feed.tokens.size();
      first_tokens.push_back(memory.tokens[0]);
      for (auto later = static_cast<std::size_t>(feed.outputs); later-- > 0;) {
        const auto seen = std::span(memory.tokens).first(memory.tokens.size() - later);
        next = std::ranges::copy(logits_after(seen), next).out;
      }
    }
  }

  ModelInfo about{"letters", "1", letters, 64, {7}};
  std::size_t computed = 0;
  Sequence first_tokens;  ///< Of the sequence of each feed.

 private:
  struct Memory final : Cache {
    Sequence tokens;
    int capacity = 0;
    std::shared_ptr<int> counted;
  };

  std::shared_ptr<int> open_ = std::make_shared<int>();
  long room_ = 0;
};

/// What a plain Sampler writes for the request, with the entropy of each draw from its definition.
std::vector<TraceStep> written_alone(const GenerationRequest& request) {
  Sampler sampler(request.pipeline, LetterModel::letters, request.seed);
  sampler.add_prompt(request.prompt);
  Sequence tokens(request.prompt.begin(), request.prompt.end());
  std::vector<TraceStep> steps;
  std::string text;
  const StopRules& rules = *request.stop;
  while (std::ssize(steps) < request.max_tokens) {
    auto row = LetterModel::logits_after(tokens);
    if (rules.end_of_text == EndOfText::ban) row[7] = -INFINITY;
    sampler.prepare(std::span<const float>(row));
    std::array<double, LetterModel::letters> probabilities{};
    sampler.probabilities(probabilities);
    double entropy = 0;
    for (const double p : probabilities) entropy -= p > 0 ? p * std::log2(p) : 0;
    steps.push_back({sampler.accept(sampler.draw()), entropy});
    text += static_cast<char>('a' + tokens.emplace_back(steps.back().token));
    if (rules.end_of_text == EndOfText::stop && text.ends_with('h')) break;
    if (!rules.texts.empty() && text.ends_with(rules.texts[0])) break;
  }
  return steps;
}

TEST(Generation, RequestsJoinAndLeaveAndNoTokenIsComputedTwice) {
  const std::array<Sequence, 3> prompts{{{0, 1, 2}, {3}, {4, 4, 5, 6}}};
  const std::array<StopRules, 4> rules{
      {{EndOfText::stop}, {EndOfText::ban}, {EndOfText::go_on}, {EndOfText::go_on, {"ab"}}}};
  const std::array<const char*, 3> configs{"top_k: 5", "temperature: 1.5",
                                           "controller: {type: thermostat, tau: 2.5}"};
  std::vector<GenerationRequest> requests;
  for (std::size_t i = 0; i < 36; ++i) {
    requests.push_back({prompts[i / 12], Config::parse(configs[i % 3]).pipeline(), Seed{i},
                        1 + static_cast<int>(i * 7 % 30), &rules[i % 4]});
  }
  for (const int batch_size : {1, 5, 64}) {
    LetterModel model;
    std::size_t needed = 3 + 1 + 4;  // Each prompt once, and each token but a text's last.
    std::size_t finished = 0;
    const auto check = [&](std::size_t request, const Trace& trace) {
      const std::vector<TraceStep> wanted = written_alone(requests[request]);
      ASSERT_EQ(trace.steps.size(), wanted.size());
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        EXPECT_EQ(trace.steps[i].token, wanted[i].token);
        EXPECT_NEAR(trace.steps[i].entropy_bits, wanted[i].entropy_bits, 1e-5);
      }
      needed += wanted.size() - 1;
      ++finished;
    };
    generate(model, requests, {.batch_size = batch_size, .threads = 1}, {.on_finished = check});
    EXPECT_EQ(finished, requests.size());
    EXPECT_EQ(model.computed, needed) << "in batches of " << batch_size;
  }
}

TEST(Generation, ABatchIsNoLargerThanTheModelHolds) {
  LetterModel model;
  model.about.max_sequences = 256;
  EXPECT_EQ(sequences_that_fit(model.about, {.batch_size = 300}, 10), 255U);
}

TEST(Scoring, EveryWindowBeginsWithTheBosToken) {
  LetterModel model;
  model.about.bos = 6;
  model.about.context = 16;
  EncodedText text{{6}, Sequence(100)};
  for (std::size_t i = 0; i < text.tokens.size(); ++i) text.tokens[i] = static_cast<Token>(i % 5);
  EXPECT_EQ(score(model, text).tokens(), text.tokens);
  EXPECT_GT(model.first_tokens.size(), 6U);
  EXPECT_EQ(model.first_tokens, Sequence(model.first_tokens.size(), 6));
}

}  // namespace
}  // namespace tauloop
