// An imported config gives the distribution of the chain that llama.cpp builds from those settings.

#include "llama_chain.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/internal/import.hpp>

#include <gtest/gtest.h>

#include <random>

namespace tauloop {
namespace {

void expect_same_as(const std::string& settings, const std::vector<llama_sampler*>& samplers,
                    const internal::Names& losses = {}) {
  SCOPED_TRACE(settings);
  constexpr std::size_t size = 400;
  const internal::Imported imported = internal::import_settings(settings, "request", {"llama.cpp"});
  EXPECT_EQ(imported.losses, losses);
  Sampler ours(Config::parse(imported.yaml).pipeline(), size, {1});
  bench::LlamaChain theirs(samplers);
  std::vector<float> logits(size);
  std::vector<double> difference(size);
  for (unsigned step = 0; step < 100; ++step) {
    std::mt19937 random(step % 3);
    for (float& logit : logits) logit = std::normal_distribution<float>(0, 2.5F)(random);
    ours.prepare(logits);
    ours.probabilities(difference);
    const llama_token_data_array array = theirs.apply(logits);
    for (const llama_token_data& each : std::span(array.data, array.size))
      difference[static_cast<std::size_t>(each.id)] -= each.p;
    for (const double each : difference) ASSERT_NEAR(each, 0, 1e-4) << "at step " << step;
    theirs.accept(ours.accept(array.data[array.selected].id).token);
  }
}

TEST(LlamaImport, MissingKeysAreItsDefaults) {
  expect_same_as("{}", {llama_sampler_init_top_k(40), llama_sampler_init_top_p(0.95F, 0),
                        llama_sampler_init_min_p(0.05F, 0), llama_sampler_init_temp(0.8F),
                        llama_sampler_init_dist(1)});
}

TEST(LlamaImport, EveryStageRunsInItsOrder) {
  const llama_logit_bias biases[] = {{4, -INFINITY}, {6, 5.5F}};
  expect_same_as(
      R"({"logit_bias": [[4, false], [6, 5.5]], "repeat_penalty": 1.1, "frequency_penalty": 0.1, "repeat_last_n": 9,
          "dry_multiplier": 0.8, "dry_sequence_breakers": [], "top_n_sigma": 3, "top_k": 90, "typical_p": 0.9,
          "top_p": 0.9, "min_p": 0.02, "xtc_probability": 1, "temperature": 1.2, "dynatemp_range": 0.4})",
      {llama_sampler_init_logit_bias(400, 2, biases),
       llama_sampler_init_penalties(9, 1.1F, 0.1F, 0), bench::llama_dry(0.8F, -1, {}),
       llama_sampler_init_top_n_sigma(3), llama_sampler_init_top_k(90),
       llama_sampler_init_typical(0.9F, 0), llama_sampler_init_top_p(0.9F, 0),
       llama_sampler_init_min_p(0.02F, 0), llama_sampler_init_xtc(1, 0.1F, 0, 1),
       llama_sampler_init_temp_ext(1.2F, 0.4F, 1), llama_sampler_init_dist(1)},
      // That happens only where top-n-sigma keeps fewer tokens than top-k, which it never does
      // here.
      {"typical_p after top_n_sigma (in llama.cpp it also counts the tokens that were removed)"});
  expect_same_as(
      R"({"samplers": ["temperature", "top_p"], "temperature": 2, "top_p": 0.1, "min_keep": 6})",
      {llama_sampler_init_temp(2), llama_sampler_init_top_p(0.1F, 6), llama_sampler_init_dist(1)});
}

TEST(LlamaImport, MirostatHasItsFeedbackAndNoFilters) {
  expect_same_as(R"({"mirostat": 2, "mirostat_tau": 3, "top_k": 2})",
                 {llama_sampler_init_temp(0.8F), llama_sampler_init_mirostat_v2(1, 3, 0.1F)});
  expect_same_as(R"({"mirostat": 1, "mirostat_tau": 2, "temperature": 1})",
                 {llama_sampler_init_mirostat(400, 1, 2, 0.1F, 100)});
}

}  // namespace
}  // namespace tauloop
