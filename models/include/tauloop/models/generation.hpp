#pragma once

// The one generation loop, for a single text as for a study's thousands.

#include <tauloop/core/pipeline.hpp>
#include <tauloop/models/language_model.hpp>
#include <tauloop/models/stopping.hpp>
#include <tauloop/models/trace.hpp>

#include <cfloat>
#include <cstddef>
#include <functional>
#include <span>
#include <string>

namespace tauloop {

struct GenerationRequest {
  std::span<const Token> prompt;
  Pipeline pipeline;
  Seed seed;
  int max_tokens = 0;
  const StopRules* stop = nullptr;  ///< Borrowed. Without any, the text runs to `max_tokens`.
};

struct BatchLimits {
  int batch_size = 64;
  double memory_gib = FLT_MAX;  ///< For the weights, the sequences and working memory together.
  int threads = 0;
};

/// Each is optional, and may throw to end all the requests.
struct GenerationEvents {
  /// The token at this place of a request's text, with the state after it and the logits that it
  /// was drawn from. After a rewind, it replaces all that stood from there on.
  std::function<void(std::size_t request, std::size_t place, const TraceStep& step,
                     const SequenceState& state, std::span<const float> logits)>
      on_token = {};

  /// A step that is final, with the text that it lets a reader see. Steps wait while a loop may be
  /// forming. With this, a rewind takes back only those, and so may leave a loop's first words.
  std::function<void(std::size_t request, const TraceStep& step, const std::string& text)> on_text =
      {};

  /// Is asked after each token. If it says yes, the text ends there.
  std::function<bool()> should_end = {};

  std::function<void(std::size_t request, Trace trace)> on_finished = {};

  /// After each pass of the model, with how many tokens the texts have grown by: none while prompts
  /// are being read, or what a rewind took is being made up.
  std::function<void(std::size_t tokens)> on_progress = {};
};

/// How many sequences of `length` tokens, prompts included, a batch can hold. Throws InputError if
/// not even one.
std::size_t sequences_that_fit(const ModelInfo& model, const BatchLimits& limits,
                               std::size_t length);

/// Starts the requests in order, each as soon as the batch has room. A prompt is computed once for
/// neighbours that share it.
void generate(LanguageModel& model, std::span<const GenerationRequest> requests,
              const BatchLimits& limits, const GenerationEvents& events);

}  // namespace tauloop
