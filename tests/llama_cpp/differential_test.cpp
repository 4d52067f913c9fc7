// Our stages against the real llama.cpp's, on GPT-2's logits as it writes.

#include "llama_cpp/llama_chain.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/models/backends.hpp>
#include <tauloop/models/generation.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace tauloop {
namespace {

using bench::LlamaChain;
using Chain = std::vector<llama_sampler*>;

constexpr int vocab_size = 50'257;

struct Recording {
  std::vector<Token> tokens;
  std::vector<std::vector<float>> rows;
};

/// A low tau repeats itself, which gives the penalties and DRY something to do.
const Recording& recording() {
  static const Recording made = [] {
    Recording all;
    const auto model = open_model({});
    const std::vector<Token> prompt = model->encode("The list: one fish, two fish");
    const GenerationRequest request{
        prompt, Config::parse("controller: {tau: 2}").pipeline(), {3}, 80};
    const auto record = [&](std::size_t /*request*/, std::size_t /*place*/, const Step& step,
                            const SequenceState& /*state*/, std::span<const float> row) {
      all.tokens.push_back(step.token);
      all.rows.emplace_back(row.begin(), row.end());
    };
    generate(*model, {&request, 1}, {}, {.on_token = record});
    return all;
  }();
  return made;
}

/// Compares each step's kept set, and the distribution over the tokens that both keep. llama.cpp
/// sums 50,257 probabilities in a float, which loses up to about 1e-3. So where a cut rests on such
/// a sum, `rounded` steps may differ at its edge: by one token, and 1% of a long list.
void compare(const std::string& yaml, Chain stages, int rounded = 0, bool draws = false) {
  SCOPED_TRACE(yaml);
  if (!draws) stages.push_back(llama_sampler_init_dist(1));
  LlamaChain theirs(stages);
  Sampler ours(Config::parse(yaml, {"compose=sequential"}).pipeline(), vocab_size, {1});
  Sampler plain({}, vocab_size, {1});
  std::vector<double> probabilities(vocab_size);
  std::vector<double> unchanged(vocab_size);
  bool mattered = false;
  int differing_steps = 0;
  for (std::size_t step = 0; step < recording().rows.size(); ++step) {
    const llama_token_data_array array = theirs.apply(recording().rows[step]);
    ours.prepare(recording().rows[step]);
    ours.probabilities(probabilities);
    plain.prepare(recording().rows[step]);
    plain.probabilities(unchanged);
    mattered = mattered || probabilities != unchanged;

    int kept = 0;

    double their_total = 0;
    double our_total = 0;
    std::vector<std::pair<double, double>> both;
    for (const llama_token_data& each : std::span(array.data, array.size)) {
      const double probability = probabilities[static_cast<std::size_t>(each.id)];
      kept += each.logit > -INFINITY ? 1 : 0;
      if (each.logit == -INFINITY || probability == 0) continue;
      both.emplace_back(each.p, probability);
      their_total += each.p;
      our_total += probability;
    }
    double variation = 0;
    for (const auto& [their, our] : both)
      variation += std::abs(their / their_total - our / our_total) / 2;
    const Token token = draws ? array.data[array.selected].id : recording().tokens[step];
    theirs.accept(token);
    const int differing = ours.accept(token).kept + kept - 2 * static_cast<int>(both.size());
    differing_steps += differing > 0 ? 1 : 0;
    ASSERT_LE(differing, 1 + kept / 100) << "step " << step;
    ASSERT_LT(variation, 1e-4) << "step " << step;
  }
  EXPECT_LE(differing_steps, rounded);

  EXPECT_TRUE(mattered) << "the stage did nothing on these rows";
}

/// Shows that rounding is all there is to it: their cut lies between ours at two nearby values.
void expect_top_p_between(float theirs, const std::string& low, const std::string& high) {
  LlamaChain chain({llama_sampler_init_top_p(theirs, 1)});
  for (const std::vector<float>& row : recording().rows) {
    const auto kept = [&](const std::string& p) {
      return Sampler(Config::parse("top_p: " + p).pipeline(), vocab_size).sample(row).kept;
    };
    EXPECT_GE(chain.apply(row).size, kept(low));
    EXPECT_LE(chain.apply(row).size, kept(high));
  }
}

// One test, so that the logits are recorded once.
TEST(LlamaCpp, AgreesOnEveryStageThatItHas) {
  compare("top_k: 40", {llama_sampler_init_top_k(40)});
  compare("top_p: 0.9", {llama_sampler_init_top_p(0.9F, 1)}, 40);
  expect_top_p_between(0.9F, "0.899", "0.9001");
  compare("{min_p: 0.1, min_keep: 3}", {llama_sampler_init_min_p(0.1F, 3)});
  compare("{top_p: 0.3, min_keep: 5}", {llama_sampler_init_top_p(0.3F, 5)}, 4);
  compare("temperature: 0.7", {llama_sampler_init_temp(0.7F)});
  compare("top_n_sigma: 1.5", {llama_sampler_init_top_n_sigma(1.5F)}, 4);
  compare("typical_p: 0.7", {llama_sampler_init_typical(0.7F, 1)}, 12);
  compare("xtc: {probability: 1, threshold: 0.05}", {llama_sampler_init_xtc(1, 0.05F, 1, 1)});
  compare("dynamic_temperature: {low: 0.5, high: 1.5, exponent: 0.8}",
          {llama_sampler_init_temp_ext(1, 0.5F, 0.8F)});
  const std::vector<llama_logit_bias> biases{{11, -2.5F}, {13, -INFINITY}, {262, 3}};
  compare("logit_bias: {11: -2.5, 13: -.inf, 262: 3}",
          {llama_sampler_init_logit_bias(vocab_size, 3, biases.data())});
  compare("penalties: {repeat: 1.05, frequency: 0.2, presence: 0.4, last_n: 20}",
          {llama_sampler_init_penalties(20, 1.05F, 0.2F, 0.4F)});
  compare("dry: {multiplier: 0.8}", {bench::llama_dry(0.8F, -1, {})});
  compare("dry: {multiplier: 2, last_n: 30, breakers: [13]}", {bench::llama_dry(2, 30, {{13}})});
  compare("{min_p: 0.02, controller: {type: adaptive_p, target: 0.4}}",
          {llama_sampler_init_min_p(0.02F, 1), llama_sampler_init_adaptive_p(0.4F, 0.9F, 1)}, 0,
          true);
  compare("controller: {type: mirostat_v2, tau: 3, eta: 0.1, feedback: sampled}",
          {llama_sampler_init_mirostat_v2(1, 3, 0.1F)}, 4, true);
  compare("controller: {type: mirostat_v1, tau: 3, eta: 0.1, feedback: sampled}",
          {llama_sampler_init_mirostat(vocab_size, 1, 3, 0.1F, 100)}, 4, true);
}

}  // namespace
}  // namespace tauloop
