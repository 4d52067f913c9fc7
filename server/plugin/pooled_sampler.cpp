#include "pooled_sampler.hpp"

#include <mutex>
#include <utility>
#include <vector>

namespace tauloop::server {
namespace {

using internal::LlamaSampler;

class Pool {
 public:
  /// It is never destroyed, since llama-server may free a sampler while the process exits.
  static Pool& get() {
    static Pool& pool = *new Pool;
    return pool;
  }

  /// Null if the pool is empty.
  std::unique_ptr<LlamaSampler> take() {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) return nullptr;
    std::unique_ptr<LlamaSampler> last = std::move(spare_.back());
    spare_.pop_back();
    return last;
  }

  void give(std::unique_ptr<LlamaSampler> sampler) {
    // Speculative decoding frees a copy at every step, so the pool needs a limit. This one covers
    // a request for every slot of a usual server.
    constexpr std::size_t most_spare = 16;
    const std::scoped_lock lock(mutex_);
    if (spare_.size() < most_spare) spare_.push_back(std::move(sampler));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<LlamaSampler>> spare_;
};

}  // namespace

PooledSampler::PooledSampler(Pipeline pipeline, int vocab_size, std::uint64_t seed,
                             std::uint64_t stream)
    : sampler_(Pool::get().take()) {
  if (sampler_) {
    sampler_->reset(std::move(pipeline), seed, stream);
  } else {
    sampler_ = std::make_unique<LlamaSampler>(std::move(pipeline), vocab_size, seed, stream);
  }
}

PooledSampler::PooledSampler(const PooledSampler& other)
    : sampler_(std::make_unique<LlamaSampler>(*other.sampler_)) {}

PooledSampler::~PooledSampler() {
  sampler_->reset();  // The pool keeps nobody's text.
  Pool::get().give(std::move(sampler_));
}

}  // namespace tauloop::server
