// A pipeline that is put together in code. It links Highway, and nothing else.

#include "toy_model.hpp"

#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/top_k.hpp>

#include <cstdio>
#include <memory>

int main() {
  const tauloop::Pipeline pipeline(
      {std::make_shared<tauloop::TopK>(500)},
      std::make_shared<tauloop::MirostatV2>(tauloop::MuOptions{.tau = 4}));
  tauloop::Sampler sampler(pipeline, vocab_size, {42});
  tauloop::Step step{0};
  double bits = 0;
  for (int made = 0; made < 1000; ++made) {
    step = sampler.sample(next_logits(step.token));
    bits += step.surprise_bits;
  }
  std::printf("%.1f bits a token\n", bits / 1000);
}
