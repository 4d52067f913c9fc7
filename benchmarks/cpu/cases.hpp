#pragma once

#include "llama_cpp/llama_chain.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/logits.hpp>

#include <functional>
#include <string>
#include <vector>

namespace tauloop::bench {

struct Case {
  std::string name;
  std::string config;
  int mass_passes;  ///< 1 if the chain needs a sum over the whole row, and otherwise 0.

  /// The same chain in llama.cpp, for a vocabulary size; empty if it has none.
  std::function<std::vector<llama_sampler*>(int)> llama_cpp = {};

  bool statistics = false;
  bool everywhere = true;  ///< If false, it runs only on the recorded rows, in fp32.
};

inline std::vector<Case> cases() {
  using Chain = std::vector<llama_sampler*>;
  const auto drawn = [](Chain chain) {
    chain.push_back(llama_sampler_init_dist(1));
    return chain;
  };
  const auto v1 = [](int size) {
    return Chain{llama_sampler_init_mirostat(size, 1, 3, 0.1F, 100)};
  };
  const auto v2 = [](int /*size*/) { return Chain{llama_sampler_init_mirostat_v2(1, 3, 0.1F)}; };
  const auto stage = [=](const char* name, const char* config,
                         const std::function<llama_sampler*()>& make) {
    return Case{name, config, 1, [=](int /*size*/) { return drawn({make()}); }, false, false};
  };
  static constexpr llama_logit_bias bias{13, -2};
  const auto alone = [](const std::string& name, const std::string& config, int mass_passes) {
    return Case{name, config, mass_passes, {}, false, false};
  };
  std::vector<Case> all{
      {"mirostat_v1", "controller: {type: mirostat_v1, tau: 3, eta: 0.1}", 1, v1},
      {"mirostat_v2", "controller: {type: mirostat_v2, tau: 3, eta: 0.1}", 1, v2},
      {"top_k", "top_k: 40", 0,
       [=](int /*size*/) { return drawn({llama_sampler_init_top_k(40)}); }},
      {"top_p", "top_p: 0.95", 1,
       [=](int /*size*/) { return drawn({llama_sampler_init_top_p(0.95F, 1)}); }},
      {"min_p", "min_p: 0.05", 0,
       [=](int /*size*/) { return drawn({llama_sampler_init_min_p(0.05F, 1)}); }},
      {"chain",
       "{top_k: 40, top_p: 0.95, min_p: 0.05, temperature: 0.8, compose: sequential, order: "
       "[top_k, top_p, min_p, temperature]}",
       0,
       [=](int /*size*/) {
         return drawn({llama_sampler_init_top_k(40), llama_sampler_init_top_p(0.95F, 1),
                       llama_sampler_init_min_p(0.05F, 1), llama_sampler_init_temp(0.8F)});
       }},
      stage("logit_bias", "logit_bias: {13: -2}",
            [] { return llama_sampler_init_logit_bias(max_vocab_size, 1, &bias); }),
      stage("penalties", "penalties: {repeat: 1.1}",
            [] { return llama_sampler_init_penalties(64, 1.1F, 0, 0); }),
      stage("dry", "dry: {multiplier: 0.8, last_n: 1024}",
            [] { return llama_dry(0.8F, 1024, {}); }),
      stage("top_n_sigma", "top_n_sigma: 1", [] { return llama_sampler_init_top_n_sigma(1); }),
      stage("typical_p", "typical_p: 0.9", [] { return llama_sampler_init_typical(0.9F, 1); }),
      stage("xtc", "xtc: {probability: 0.5}",
            [] { return llama_sampler_init_xtc(0.5F, 0.1F, 1, 1); }),
      stage("dynamic_temperature", "dynamic_temperature: {low: 0.5, high: 1.5}",
            [] { return llama_sampler_init_temp_ext(1, 0.5F, 1); }),
      {"adaptive_p", "controller: {type: adaptive_p, target: 0.5}", 1,
       [](int /*size*/) { return Chain{llama_sampler_init_adaptive_p(0.5F, 0.9F, 1)}; }, false,
       false},
      {"adaptive_p_after_min_p", "{min_p: 0.05, controller: {type: adaptive_p, target: 0.5}}", 0,
       [](int /*size*/) {
         return Chain{llama_sampler_init_min_p(0.05F, 1),
                      llama_sampler_init_adaptive_p(0.5F, 0.9F, 1)};
       },
       false, false},
      {"thermostat", "controller: {type: thermostat, tau: 3, eta: 0.1}", 1},
      {"mirostat_v2_sampled",
       "controller: {type: mirostat_v2, tau: 3, eta: 0.1, feedback: sampled}", 1},
      {"top_k_statistics", "top_k: 40", 1, {}, true},
      {"top_k_10000", "top_k: 10000", 1},
      {"top_p_0.999", "top_p: 0.999", 1},
      {"plain", "", 1},
      {"mirostat_v2_open", "controller: {mu_init: 100, eta: 0}", 1},
      alone("typical_p_0.5", "typical_p: 0.5", 1),
      alone("temperature", "temperature: 0.7", 1),
      alone("top_a", "top_a: 0.2", 1),
      alone("epsilon_cutoff", "epsilon_cutoff: 0.0003", 1),
      alone("eta_cutoff", "eta_cutoff: 0.0003", 1),
      alone("top_h", "top_h: 0.4", 0),
      alone("p_less", "p_less: true", 1),
      alone("no_repeat_ngram", "no_repeat_ngram: {size: 3}", 1),
      alone("loop_guard", "loop_guard: {}", 1),
      alone("keep_quotes", "keep_quotes: true", 1),
      alone("cruise", "controller: {type: cruise, tau: 3}", 1),
  };
  for (const std::string& name : Config::presets()) {
    const bool needs_no_sum =
        name == "greedy" || name == "precise" || name == "top_k" || name == "min_p";
    all.push_back(alone("preset_" + name, std::string(Config::preset(name)), needs_no_sum ? 0 : 1));
  }
  return all;
}

}  // namespace tauloop::bench
