// A chain from the first eight bytes, on a row of any floats, against the slow reference.

#include "support/examples.hpp"
#include "targets.hpp"

#include <tauloop/core/sampler.hpp>

#include <cmath>
#include <cstring>

void tauloop::fuzz::sampler(const std::string& bytes) {
  if (bytes.size() < 12) return;
  std::uint64_t seed = 0;
  std::vector<float> floats((bytes.size() - sizeof seed) / sizeof(float));
  std::memcpy(&seed, bytes.data(), sizeof seed);
  std::memcpy(floats.data(), bytes.data() + sizeof seed, floats.size() * sizeof(float));
  test::Random random(seed);
  const reference::Chain chain = test::random_chain(floats.size(), random, true);
  const std::vector<Token> prompt = test::random_prompt(floats.size(), random);
  const test::TypedRow row(floats, static_cast<Dtype>(seed % 3));
  Sampler sampler(test::pipeline_of(chain), static_cast<int>(floats.size()), {seed});
  sampler.add_prompt(prompt);
  const std::string what = test::describe(chain);

  const auto expected = reference::run(chain, sampler.state().control.mu, row.values, {}, prompt);
  try {
    sampler.prepare(row.logits());
  } catch (const RowError&) {
    return require(!expected, what.c_str());
  }
  std::vector<double> probabilities(floats.size());
  sampler.probabilities(probabilities);
  const Step step = sampler.accept(sampler.draw());
  require(expected && probabilities[static_cast<std::size_t>(step.token)] > 0 &&
              std::isfinite(sampler.state().control.mu),
          what.c_str());
  if (expected->borderline) return;
  double variation = 0;
  for (std::size_t i = 0; i < floats.size(); ++i)
    variation += std::abs(probabilities[i] - std::exp(expected->sampled[i])) / 2;
  require(variation < 1e-5, ("the distribution of " + what).c_str());
  require(step.kept == expected->kept, ("the count of " + what).c_str());
}
