// Many launches in a row against the CPU back end. The blocks of a team talk through global memory,
// where neither compute-sanitizer nor the emulator can see a fault that depends on timing.

#include "batch/device.hpp"
#include "gpu/graph.hpp"
#include "support/examples.hpp"

#include <tauloop/configs/config.hpp>

#include <gtest/gtest.h>

#include <string_view>

namespace tauloop::test {
namespace {

struct Load {
  int vocab_size;
  int rounds;
  int steps;                 ///< Launches of each of two samplers, in one round.
  std::vector<int> batches;  ///< The rounds take these in turn, so that the teams change in size.
};

Load load_for_device() {
  cudaDeviceProp device{};
  gpu::check(cudaGetDeviceProperties(&device, 0), "find a device");
  if (std::string_view(device.name) == "the emulator") return {9001, 3, 9, {1, 3, 2}};
  return {128'256, 100, 500, {1, 2, 1, 5, 1, 13, 3, 1, 45, 8}};
}

/// Requests that step through a pool of rows with no help from the host, on a stream of their own.
class Engine {
 public:
  static constexpr int pool_rows = 16;

  Engine(const Load& load, int slots)
      : load_(load),
        device_(make_batch_sampler({.vocab_size = load.vocab_size, .slots = slots})),
        host_({.vocab_size = load.vocab_size, .slots = slots}),
        tokens_(std::vector<Token>(static_cast<std::size_t>(load.steps * slots))) {}

  void start(int batch, const float* pool, Random& random) {
    for (const BatchRow& row : rows_) {
      device_.leave(row.slot);
      host_.leave(row.slot);
    }
    rows_.clear();
    const std::vector<std::string> presets = Config::presets();
    for (int slot = 0; slot < batch; ++slot) {
      const Pipeline pipeline =
          random() % 2 == 0
              ? Config::parse(Config::preset(presets[random() % presets.size()])).pipeline()
              : random_pipeline(static_cast<std::size_t>(load_.vocab_size), random);
      const Request request{
          .pipeline = pipeline, .seed = {random()}, .statistics = random() % 2 == 0};
      device_.join(slot, request);
      host_.join(slot, request);
      rows_.push_back({slot});
    }
    device_.setup(0, rows_);
    graph_.emplace([&](cudaStream_t stream) {
      for (int step = 0; step < load_.steps; ++step)
        device_.forward(0, logits(pool, step), {tokens_.data() + std::ptrdiff_t{step} * batch},
                        stream);
    });
  }

  void launch() const { graph_->launch(); }

  void expect_the_hosts_tokens(const float* pool) {
    device_.fetch(0, graph_->stream());
    device_.update(0);
    const std::vector<Token> tokens = tokens_.read();
    auto token = tokens.begin();
    for (int step = 0; step < load_.steps; ++step) {
      for (const RowResult& result : host_.sample(rows_, logits(pool, step)))
        ASSERT_EQ(*token++, result.status == RowStatus::ok ? result.step.token : no_token)
            << "step " << step;
    }
    for (const BatchRow& row : rows_) EXPECT_EQ(device_.state(row.slot), host_.state(row.slot));
  }

 private:
  BatchLogits logits(const float* pool, int step) const {
    const auto stride = static_cast<std::size_t>(load_.vocab_size);
    return {pool + static_cast<std::size_t>(step % pool_rows) * stride, Dtype::float32,
            static_cast<int>(rows_.size()), stride};
  }

  Load load_;
  BatchSampler device_;
  BatchSampler host_;
  DeviceArray<Token> tokens_;
  std::vector<BatchRow> rows_;
  std::optional<gpu::Graph> graph_;
};

// On a GPU this is 100,000 launches.
TEST(Stress, TwoSamplersOnTwoStreamsGiveTheCpusTokens) {
  const Load load = load_for_device();
  const int slots = std::ranges::max(load.batches);
  Random random(1);
  std::vector<float> pool;
  for (int row = 0; row < slots + Engine::pool_rows; ++row) {
    const Shape shape = row % 2 == 0 ? Shape::zipf : static_cast<Shape>(random() % shape_count);
    std::ranges::copy(make_row(shape, static_cast<std::size_t>(load.vocab_size), random),
                      std::back_inserter(pool));
  }
  const DeviceArray device_pool(pool);
  Engine engines[] = {{load, slots}, {load, slots}};
  for (int round = 0; round < load.rounds && !HasFailure(); ++round) {
    SCOPED_TRACE(testing::Message() << "round " << round);
    auto turn = static_cast<std::size_t>(round);
    for (Engine& engine : engines)
      engine.start(load.batches[turn++ % load.batches.size()], device_pool.data(), random);
    for (const Engine& engine : engines) engine.launch();
    for (Engine& engine : engines) engine.expect_the_hosts_tokens(pool.data());
  }
}

}  // namespace
}  // namespace tauloop::test
