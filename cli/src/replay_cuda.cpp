#include "replay_step.hpp"

#include <tauloop/core/sampler.hpp>
#include <tauloop/gpu/cuda.hpp>

#include <array>
#include <vector>

namespace tauloop::cli {
namespace {

class CudaReplay {
 public:
  CudaReplay(const Pipeline& pipeline, int vocab_size, Seed seed)
      : size_(static_cast<std::size_t>(vocab_size)),
        batch_(make_cuda_batch_sampler({.vocab_size = vocab_size, .slots = 1, .phases = 1})),
        softmax_({}, vocab_size, {}),
        follower_(pipeline, vocab_size, seed) {
    batch_.join(0, {.pipeline = pipeline, .seed = seed});
  }

  TraceStep step(Logits row, std::optional<Token> token, std::span<double> probabilities,
                 SequenceState& state) {
    const BatchLogits logits{row_.get(), row.dtype, 1, size_};
    cuda_copy(row_.get(), row.data, size_ * size_of(row.dtype));
    batch_.setup(0, std::array{BatchRow{0}});
    if (!probabilities.empty())
      batch_.filter(0, logits, static_cast<float*>(filtered_.get()), size_);
    if (token) {
      cuda_copy(token_.get(), &*token, sizeof(Token));
      batch_.accept(0, logits, static_cast<const Token*>(token_.get()));
    } else {
      batch_.forward(0, logits);
    }
    batch_.fetch(0);
    const RowResult result = batch_.update(0)[0];
    if (result.status != RowStatus::ok) throw RowError(result.status);
    if (!probabilities.empty()) {
      std::vector<float> filtered(size_);
      cuda_copy(filtered.data(), filtered_.get(), size_ * sizeof(float));
      softmax_.prepare(filtered);
      softmax_.probabilities(probabilities);
    }
    state = batch_.state(0);
    follower_.prepare(row);
    const double entropy = follower_.entropy_bits();
    follower_.accept(result.step.token);
    return {result.step, entropy};
  }

 private:
  std::size_t size_;
  BatchSampler batch_;
  Sampler softmax_;
  Sampler follower_;  ///< Takes the device's tokens on the CPU, which alone computes the entropy.
  std::shared_ptr<void> row_ = cuda_allocate(size_ * sizeof(float));
  std::shared_ptr<void> filtered_ = cuda_allocate(size_ * sizeof(float));
  std::shared_ptr<void> token_ = cuda_allocate(sizeof(Token));
};

}  // namespace

ReplayStep replay_on_cuda(const Pipeline& pipeline, int vocab_size, Seed seed) {
  return std::bind_front(&CudaReplay::step,
                         std::make_shared<CudaReplay>(pipeline, vocab_size, seed));
}

}  // namespace tauloop::cli
