// What only the CUDA back end promises. It runs on the emulator and on hardware.

#include "batch/device.hpp"
#include "gpu/graph.hpp"
#include "support/examples.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

namespace tauloop::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Graph, KeepsServingWhileRequestsComeAndGo) {
  constexpr int size = 9000;
  constexpr int slots = 4;
  Random random(1);
  DeviceArray<float> logits{std::vector<float>(std::size_t{slots} * size)};
  BatchSampler batch = make_batch_sampler({.vocab_size = size, .slots = slots});
  batch.setup(0, {});
  const gpu::Graph graph([&](cudaStream_t stream) {
    batch.forward(0, {logits.data(), Dtype::float32, slots, size}, {}, stream);
  });

  std::map<int, Sampler> alone;
  for (int step = 0; step < 25; ++step) {
    const auto slot = static_cast<int>(random() % slots);
    if (alone.erase(slot) > 0) batch.leave(slot);
    if (random() % 4 != 0) {
      reference::Chain chain = random_chain(size, random);
      chain.dry = false;  // The host prepares that before each launch.
      const Request request{pipeline_of(chain), {random()}};
      batch.join(slot, request);
      alone.emplace(slot, Sampler(request.pipeline, size, request.seed));
    }
    std::vector<BatchRow> rows(alone.size() < slots ? random() % 2 : 0);
    for (const auto& [taken, sampler] : alone) rows.push_back({taken});
    std::ranges::shuffle(rows, random);
    const std::vector<float> values = make_row(Shape::gaussian, std::size_t{slots} * size, random);
    logits.write(values);

    batch.setup(0, rows, graph.stream());
    graph.launch();
    const int launches = 1 + step % 2;  // A second launch needs no second setup.
    if (launches == 2) graph.launch();
    batch.fetch(0, graph.stream());
    const std::span<const RowResult> results = batch.update(0);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      ASSERT_EQ(results[row].status,
                rows[row].slot == BatchRow::idle ? RowStatus::idle : RowStatus::ok);
      if (rows[row].slot == BatchRow::idle) continue;
      Step expected;
      for (int i = 0; i < launches; ++i)
        expected = alone.at(rows[row].slot).sample(std::span(values).subspan(row * size, size));
      EXPECT_EQ(bits_of(results[row].step), bits_of(expected));
    }
  }
}

TEST(Cuda, SaysWhenItsEditsCannotFollowTheHistory) {
  const DeviceArray<float> row{std::vector<float>(4)};
  const BatchLogits logits{row.data(), Dtype::float32, 1, 4};
  BatchSampler batch = make_batch_sampler({.vocab_size = 4, .slots = 2, .edits = 2});
  batch.join(0, {pipeline_of({.penalty_window = -1})});
  const std::vector<BatchRow> first{{0}};
  for (const RowStatus status : {RowStatus::ok, RowStatus::ok, RowStatus::ok, RowStatus::full})
    EXPECT_EQ(batch.sample(first, logits)[0].status, status);

  batch.join(1, {pipeline_of({.dry = true})});
  for (int phase = 0; phase < 2; ++phase) {
    batch.setup(phase, std::vector<BatchRow>{{1}});
    batch.forward(phase, logits);
    batch.fetch(phase);
  }
  EXPECT_EQ(batch.update(0)[0].status, RowStatus::ok);
  EXPECT_EQ(batch.update(1)[0].status, RowStatus::stale);
}

class OwnStage final : public Stage {
  std::string_view name() const override { return "my_stage"; }
  void apply(Candidates& candidates) const override { candidates.cut(Cut::first(2)); }
};

class OwnController final : public MuController {
 public:
  OwnController() : MuController({}) {}
  std::string_view name() const override { return "my_law"; }
  void apply(Candidates& candidates, const ControlState& state) const override {
    candidates.cut(Cut::gap(state.mu));
  }
};

TEST(Cuda, RefusesWhatItCannotRunByName) {
  BatchSampler batch = make_batch_sampler({.vocab_size = 4, .slots = 1});
  const auto joining = [&](const Pipeline& pipeline) {
    return [&batch, pipeline] { batch.join(0, {pipeline}); };
  };
  EXPECT_THAT(joining(Pipeline({std::make_shared<OwnStage>()})),
              ThrowsMessage<InputError>(HasSubstr("'my_stage'")));
  EXPECT_THAT(joining(Pipeline({}, std::make_shared<OwnController>())),
              ThrowsMessage<InputError>(HasSubstr("'my_law'")));
  EXPECT_THAT(joining(filters({{"typical_p", 0.5}})),
              ThrowsMessage<InputError>(HasSubstr("'typical_p'")));
  EXPECT_THAT(joining(pipeline_of({.penalty_window = 2000})),
              ThrowsMessage<InputError>(HasSubstr("BatchOptions::edits")));
  for (const auto& [yaml, name] : std::map<std::string, std::string>{
           {"loop_guard: {}", "'loop_guard'"},
           {"controller: {tau: auto}", "'controller.tau: auto'"},
           {"controller: {schedule: [{at: 0, tau: 1}]}", "'controller.schedule'"},
           {"controller: {sections: [{begin: 1, end: 2, tau: 1}]}", "'controller.sections'"},
           {"no_repeat_ngram: {size: 3}", "'no_repeat_ngram'"},
           {"logit_bias: {'[1, 2]': -1}", "biases of several tokens"},
           {"penalties: {presence: 1, prompt: false}", "penalties.prompt"}}) {
    EXPECT_THAT(joining(Config::parse(yaml).pipeline()),
                ThrowsMessage<InputError>(HasSubstr(name)));
  }
  EXPECT_THAT([&] { batch.join(0, {.entropy = true}); },
              ThrowsMessage<InputError>(HasSubstr("'entropy'")));
  EXPECT_NO_THROW(batch.join(0, {}));
}

}  // namespace
}  // namespace tauloop::test
