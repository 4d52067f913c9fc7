// The stages and targets that read a request's history, in a captured launch, against a Sampler.

#include "batch/device.hpp"
#include "gpu/graph.hpp"
#include "support/examples.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace tauloop::test {
namespace {

/// A model that soon repeats itself. Only a dozen words are likely, and the last token alone says
/// how likely. Word w is the token 350 w, so the words lie in the slices of two blocks.
struct ToyModel {
  static constexpr int size = 4200;
  static constexpr int words = 12;
  static constexpr int spacing = size / words;

  /// Its text is so long that the guard does not take the prompt's words for a request to repeat
  /// them.
  static constexpr Token end_of_prompt = 1;
  static constexpr Token begins_reply = 2;
  static constexpr Token ends_reply = 3;
  static constexpr Token colon = 4;

  static std::vector<float> row_after(Token last) {
    Random random(static_cast<std::uint64_t>(last / spacing));
    std::vector<float> row(size);
    for (Token token = 0; token < size; ++token) {
      row[static_cast<std::size_t>(token)] =
          std::normal_distribution(token % spacing == 0 ? 12.0F : 0.0F, 2.0F)(random);
    }
    return row;
  }

  /// Word 0 is "a", word 1 is "b", and so on. Each has a few words after it, so that the guard soon
  /// has enough for an alarm.
  static std::vector<std::string> vocabulary() {
    std::vector<std::string> texts(size, "?");
    for (std::size_t word = 0; word < words; ++word)
      texts[word * spacing] =
          std::string(1, static_cast<char>('a' + word)) + " so it is, who knows why, or not. ";
    texts[begins_reply] = "<|assistant|>";
    texts[ends_reply] = "<|user|>";
    texts[colon] = ":";
    for (int i = 0; i < 300; ++i) texts[end_of_prompt] += "!?";
    return texts;
  }

  static std::vector<Token> prompt(std::size_t length) {
    Random random(1);
    std::vector<Token> tokens(length);
    for (Token& token : tokens) token = static_cast<Token>(random() % words) * spacing;
    tokens.insert(tokens.end() - static_cast<std::ptrdiff_t>(length / 2), ends_reply);
    tokens.insert(tokens.begin(), begins_reply);
    tokens.push_back(end_of_prompt);
    return tokens;
  }
};

/// Writes a text for each config, all in one graph, and expects every step to be a Sampler's.
class Texts {
 public:
  explicit Texts(const std::vector<std::string>& configs,
                 const std::vector<Token>& prompt = ToyModel::prompt(30))
      : count_(static_cast<int>(configs.size())),
        logits_(std::vector<float>(configs.size() * ToyModel::size)),
        batch_(set_up_sampler(count_)),
        graph_([&](cudaStream_t stream) {
          batch_.forward(0, {logits_.data(), Dtype::float32, count_, ToyModel::size}, {}, stream);
        }),
        steps_(configs.size()) {
    for (const std::string& yaml : configs) {
      const Pipeline pipeline =
          Config::parse(yaml).with_vocabulary(ToyModel::vocabulary()).pipeline();
      const Seed seed{7, rows_.size()};
      rows_.push_back({static_cast<int>(rows_.size())});
      batch_.join(rows_.back().slot, {.pipeline = pipeline, .seed = seed, .history = prompt});
      alone_.emplace_back(pipeline, ToyModel::size, seed).add_prompt(prompt);
    }
  }

  void write(int count) {
    for (int i = 0; i < count && !testing::Test::HasFailure(); ++i) step();
  }

  /// As an engine does that launches each step before it has the results of the one before. It
  /// takes the logits from the Sampler's text, which must be the same.
  void write_overlapped(int count) {
    for (int i = 0; i <= count; ++i) {
      if (i < count) {
        sample_alone();
        batch_.setup(i % 2, rows_, graph_.stream());
        batch_.forward(i % 2, {logits_.data(), Dtype::float32, count_, ToyModel::size}, {},
                       graph_.stream());
        batch_.fetch(i % 2, graph_.stream());
      }
      if (i > 0) expect_steps(batch_.update((i - 1) % 2), i < count ? 2 : 1);
    }
  }

  /// Writes some tokens, and takes them back.
  void write_and_roll_back(int count) {
    const std::vector<Sampler> earlier = alone_;
    const auto earlier_steps = steps_;
    write(count);
    for (std::size_t i = 0; i < rows_.size(); ++i)
      batch_.roll_back(rows_[i].slot, earlier[i].state());
    alone_ = earlier;
    steps_ = earlier_steps;
  }

  /// Takes back each loop as soon as the guard asks. Returns how many there were.
  int write_and_rewind(int count) {
    int rewinds = 0;
    for (int i = 0; i < count; ++i) {
      write(1);
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        const int asked = steps_[row].back().rewind;
        if (asked == 0) continue;
        batch_.rewind(rows_[row].slot, asked);
        alone_[row].rewind(asked);
        steps_[row].resize(steps_[row].size() - static_cast<std::size_t>(asked));
        EXPECT_EQ(batch_.state(rows_[row].slot), alone_[row].state());
        ++rewinds;
      }
    }
    return rewinds;
  }

  /// Each request leaves, and goes on from what it saved in the slot of its neighbour.
  void move_by_saving() {
    std::vector<std::vector<std::byte>> saved;
    for (const BatchRow& row : rows_) {
      saved.push_back(batch_.save(row.slot));
      batch_.leave(row.slot);
    }
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      EXPECT_EQ(saved[i], alone_[i].save()) << "config " << i;
      rows_[i].slot = (rows_[i].slot + 1) % count_;
      batch_.join(rows_[i].slot, {.pipeline = alone_[i].pipeline(), .saved = saved[i]});
    }
  }

  const std::vector<Step>& steps_of(std::size_t config) const { return steps_[config]; }

  std::ptrdiff_t steps_with(std::size_t config, bool Step::*flag) const {
    return std::ranges::count_if(steps_[config], flag);
  }

  std::set<double> taus_of(std::size_t config) const {
    std::set<double> taus;
    for (const Step& step : steps_[config]) {
      if (!std::isnan(step.tau)) taus.insert(step.tau);
    }
    return taus;
  }

 private:
  static BatchSampler set_up_sampler(int slots) {
    BatchSampler batch = make_batch_sampler({.vocab_size = ToyModel::size, .slots = slots});
    batch.setup(0, {});
    return batch;
  }

  /// Takes a step with each Sampler, and puts the same logits on the device.
  void sample_alone() {
    std::vector<float> values;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::vector<float> row =
          ToyModel::row_after(steps_[i].empty() ? 0 : steps_[i].back().token);
      steps_[i].push_back(alone_[i].sample(row));
      values.insert(values.end(), row.begin(), row.end());
    }
    logits_.write(values);
  }

  /// The Samplers' last step is 1 back.
  void expect_steps(std::span<const RowResult> results, std::size_t back) const {
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::size_t step = steps_[i].size() - back;
      SCOPED_TRACE(testing::Message() << "config " << i << ", step " << step);
      ASSERT_EQ(results[i].status, RowStatus::ok);
      EXPECT_EQ(bits_of(results[i].step), bits_of(steps_[i][step]));
    }
  }

  void step() {
    sample_alone();
    batch_.setup(0, rows_, graph_.stream());
    graph_.launch();
    batch_.fetch(0, graph_.stream());
    expect_steps(batch_.update(0), 1);
    for (std::size_t i = 0; i < rows_.size(); ++i)
      EXPECT_EQ(batch_.state(rows_[i].slot), alone_[i].state());
  }

  int count_;
  DeviceArray<float> logits_;
  BatchSampler batch_;
  gpu::Graph graph_;
  std::vector<BatchRow> rows_;
  std::vector<Sampler> alone_;
  std::vector<std::vector<Step>> steps_;  ///< Of each config's text so far.
};

TEST(History, EveryPresetRunsInOneGraph) {
  std::vector<std::string> configs;
  for (const std::string& name : Config::presets()) configs.emplace_back(Config::preset(name));
  Texts texts(configs);
  texts.write(150);
  const auto place_of = [](const std::string& name) {
    const std::vector<std::string> names = Config::presets();
    return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
  };
  EXPECT_GT(texts.steps_with(place_of("precise"), &Step::looping), 0);
  EXPECT_EQ(texts.taus_of(place_of("balanced")).size(), 1U) << "it should have measured its tau";
}

TEST(History, TheGuardSteersStopsAndFlags) {
  Texts texts({"{temperature: 0, loop_guard: {patience: 8}}",
               "{temperature: 0, loop_guard: {patience: 8, action: stop}}",
               "{temperature: 0, loop_guard: {patience: 8, action: flag}}",
               "{temperature: 0.3, loop_guard: {patience: 8, strict: true}}"});
  texts.write(50);
  texts.write_and_roll_back(20);
  texts.write(20);
  texts.move_by_saving();
  texts.write(60);
  for (std::size_t config = 0; config < 4; ++config)
    EXPECT_GT(texts.steps_with(config, &Step::looping), 0) << config;
  EXPECT_GT(texts.steps_with(1, &Step::should_stop), 0);
  EXPECT_FALSE(
      std::ranges::equal(texts.steps_of(0), texts.steps_of(2), {}, &Step::token, &Step::token));
}

TEST(History, RewindsAndTheirDetoursAreTheCpus) {
  Texts texts({"{temperature: 0, loop_guard: {patience: 8}}",
               "{loop_guard: {patience: 8}, controller: {type: cruise, tau: 0.2}}",
               "{loop_guard: {patience: 8}, penalties: {repeat: 1.01}, controller: {tau: 0.5}}"});
  EXPECT_GE(texts.write_and_rewind(40), 3);
  texts.write_and_roll_back(10);
  texts.move_by_saving();
  EXPECT_GE(texts.write_and_rewind(60), 1);
  texts.write_overlapped(40);
}

TEST(History, AnAlarmReachesAStepThatWasLaunchedBeforeItWasKnown) {
  Texts texts({"{temperature: 0, loop_guard: }", "{temperature: 0, loop_guard: {action: stop}}"},
              ToyModel::prompt(3));
  texts.write_overlapped(60);
  EXPECT_GT(texts.steps_with(0, &Step::looping), 10);
}

TEST(History, TheGuardCatchesUpOnStepsThatWereNeverFetched) {
  const std::vector<float> values = ToyModel::row_after(0);
  const DeviceArray row(values);
  const Pipeline pipeline = Config::parse("{temperature: 0, loop_guard: }")
                                .with_vocabulary(ToyModel::vocabulary())
                                .pipeline();
  BatchSampler batch = make_batch_sampler({.vocab_size = ToyModel::size, .slots = 1});
  batch.join(0, {.pipeline = pipeline, .history = ToyModel::prompt(3)});
  batch.setup(0, std::vector<BatchRow>{{0}});
  const auto last_of = [&](int steps) {
    for (int i = 0; i < steps; ++i)
      batch.forward(0, {row.data(), Dtype::float32, 1, ToyModel::size});
    batch.fetch(0);
    return batch.update(0)[0].step;
  };
  const Step stuck = last_of(30);
  EXPECT_TRUE(stuck.suspected && !stuck.looping);
  EXPECT_TRUE(last_of(1).looping);
  bool has_left = false;
  for (int i = 0; i < 60 && !has_left; ++i) has_left = last_of(1).token != stuck.token;
  EXPECT_TRUE(has_left);
  EXPECT_NO_THROW(Sampler(pipeline, ToyModel::size).load(batch.save(0)));
}

TEST(History, ARewindIntoStepsThatWereNeverFetchedRestoresMu) {
  const std::vector<float> values = ToyModel::row_after(0);
  const DeviceArray row(values);
  const Pipeline pipeline =
      Config::parse("{loop_guard: , temperature: 3, controller: {tau: {max: 2}}}").pipeline();
  BatchSampler batch = make_batch_sampler({.vocab_size = ToyModel::size, .slots = 1});
  batch.join(0, {.pipeline = pipeline, .seed = {7}});
  batch.setup(0, std::vector<BatchRow>{{0}});
  Sampler alone(pipeline, ToyModel::size, {7});
  for (int i = 0; i < 20; ++i) {
    batch.forward(0, {row.data(), Dtype::float32, 1, ToyModel::size});
    alone.sample(values);
  }
  batch.fetch(0);
  batch.update(0);
  batch.rewind(0, 8);
  alone.rewind(8);
  EXPECT_NE(alone.state().control.mu, 4);
  EXPECT_EQ(batch.save(0), alone.save());
}

TEST(History, EditsAndQuotesFollowTheText) {
  const char* const all_together =
      "{logit_bias: {350: -2}, penalties: {repeat: 1.1}, dry: {multiplier: 1}, loop_guard: "
      "{strict: true, patience: 4}, keep_quotes: true, top_p: 0.7}";
  Texts texts(
      {"{dry: {multiplier: 2, allowed_length: 1}, temperature: 0.3}",
       "{dry: {multiplier: 2, breakers: [c, f], last_n: 20, prompt: false}, temperature: 0}",
       "penalties: {repeat: 1.2, frequency: 0.3, last_n: 16}",
       "{penalties: {presence: 3, frequency: 0.1, last_n: -1, prompt: false}, top_k: 5}",
       "{keep_quotes: true, temperature: 2}", all_together},
      ToyModel::prompt(300));
  texts.write(25);
  texts.write_and_roll_back(20);
  texts.write(15);
  texts.move_by_saving();
  texts.write_and_roll_back(1);
  texts.write(20);
}

TEST(History, QuotesAreNotKeptInAChatInPlainText) {
  // Two speakers, the tokens 5 and 6, take the place of the marks.
  std::vector<Token> prompt = ToyModel::prompt(600);
  std::erase_if(prompt, [](Token token) { return token % ToyModel::spacing != 0; });
  for (const auto& [place, speaker] :
       {std::pair(600, 6), {400, 5}, {300, 6}, {200, 5}, {100, 6}, {0, 5}})
    prompt.insert(prompt.begin() + place, {speaker, ToyModel::colon});
  Texts texts({"{keep_quotes: true, temperature: 2}"}, prompt);
  texts.write_and_roll_back(20);
  texts.write(20);
  for (const Step& step : texts.steps_of(0)) EXPECT_GT(step.kept, 1);
}

TEST(History, TargetsMove) {
  Texts texts(
      {"controller: {type: cruise, schedule: [{at: 0, tau: 1}, {at: 20, tau: 3}]}",
       "controller: {type: thermostat, tau: 2, sections: [{begin: 700, end: 1400, tau: 4}]}",
       "controller: {type: mirostat_v2, tau: 4, sections: [{begin: '. c', end: e, tau: 5}, {begin: "
       "b, "
       "end: d, tau: 6}]}",
       "controller: {type: mirostat_v1, tau: auto}"});
  texts.write(55);
  texts.write_and_roll_back(15);
  texts.move_by_saving();
  texts.write(45);
  for (std::size_t config = 0; config < 3; ++config)
    EXPECT_GT(texts.taus_of(config).size(), 1U) << config;
  EXPECT_EQ(texts.taus_of(3).size(), 1U);
}

TEST(History, BandsTakeHoldAndLetGo) {
  Texts texts(
      {"{temperature: 3, controller: {type: cruise, tau: {max: 4}}}",
       "{temperature: 3, penalties: {repeat: 1.2}, controller: {type: mirostat_v1, tau: {max: 3}}}",
       "{temperature: 0.3, loop_guard: , controller: {type: thermostat, tau: {min: 4}}}",
       "{top_k: 9, temperature: 4, controller: {feedback: sampled, tau: {max: 1}, sections: "
       "[{begin: 700, end: 1400, tau: {min: 1, max: 9}}]}}"});
  texts.write(50);
  texts.write_and_roll_back(10);
  texts.move_by_saving();
  texts.write(30);
  for (std::size_t config = 0; config < 4; ++config)
    EXPECT_EQ(texts.taus_of(config).size(), 1U) << config;
}

}  // namespace
}  // namespace tauloop::test
