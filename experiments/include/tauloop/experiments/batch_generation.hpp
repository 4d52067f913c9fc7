#pragma once

#include <tauloop/core/pipeline.hpp>
#include <tauloop/experiments/language_model.hpp>
#include <tauloop/experiments/study.hpp>

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace tauloop {

struct Continuation {
  std::span<const Token> prompt;
  Pipeline pipeline;
  Seed seed;
  int tokens = 0;
};

struct BatchLimits {
  int batch_size = 64;
  double memory_gib = 4;  ///< For the weights, the sequences and the working memory together.
  int threads = 0;
  EndOfText end_of_text = EndOfText::go_on;
};

/// How many sequences of `length` tokens, prompts included, a batch can hold. Throws InputError if
/// not even one.
std::size_t sequences_that_fit(const ModelInfo& model, const BatchLimits& limits,
                               std::size_t length);

/// Writes many continuations, starting each as soon as there is room, in the order given. A prompt
/// is computed once for neighbours that share it. `on_step` is told how many tokens a step wrote.
void generate_batch(
    LanguageModel& model, std::span<const Continuation> continuations, const BatchLimits& limits,
    const std::function<void(std::size_t index, std::vector<Step> steps)>& on_finished,
    const std::function<void(std::size_t tokens)>& on_step);

}  // namespace tauloop
