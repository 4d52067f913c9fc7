// A plain generation loop. Usage: loop [CONFIG]

#include "toy_model.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>

#include <cstdio>

int main(int argc, char** argv) {
  const auto config = tauloop::Config::load(argc > 1 ? argv[1] : "thermostat");
  tauloop::Sampler sampler(config.pipeline(), vocab_size, config.seed());

  const std::vector<tauloop::Token> prompt{1, 2, 3};
  sampler.add_prompt(prompt);
  tauloop::Token token = prompt.back();
  double bits = 0;
  for (int made = 0; made < 1000; ++made) {
    const tauloop::Step step = sampler.sample(next_logits(token));
    token = step.token;
    bits += step.surprise_bits;
  }
  std::printf("%.1f bits a token\n", bits / 1000);
}
