#pragma once

#include <tauloop/core/error.hpp>
#include <tauloop/core/logits.hpp>
#include <tauloop/core/pipeline.hpp>
#include <tauloop/core/state.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>

namespace tauloop {

/// Host buffers that `BatchSampler::update` fills until the request leaves. Each is optional.
/// When one has no room left, the request's rows get RowStatus::full.
struct Outputs {
  /// A token lands at its position in the sequence, so after the prompt.
  std::span<Token> tokens = {};
  std::int32_t* length = nullptr;

  /// Step s, counted from the first generated token, has `logprob_counts[s]` entries from
  /// `logprobs[s * Request::logprobs]` on.
  std::span<Logprob> logprobs = {};
  std::span<std::int32_t> logprob_counts = {};
};

struct Request {
  Pipeline pipeline = {};
  Seed seed = Seed::random();

  /// What a Sampler or a BatchSampler saved, to go on from in place of `seed` and `history`.
  std::span<const std::byte> saved = {};

  /// The prompt. Like `saved`, it is read only by `join`.
  std::span<const Token> history = {};

  /// Whether to fill in every figure of a Step, which can cost a further pass over the row.
  bool statistics = true;

  /// How many of the likeliest tokens to report, and in which distribution.
  int logprobs = 0;
  Distribution logprobs_of = Distribution::model;

  Outputs outputs = {};

  /// Whether to fill in RowResult::entropy_bits, at the cost of a pass over the survivors. CPU
  /// only.
  bool entropy = false;
};

/// What became of one row. Only `status` and `error` mean anything unless the status is `ok`.
struct RowResult {
  RowStatus status = RowStatus::idle;
  Step step;
  std::int32_t length = 0;  ///< Of the sequence, with its prompt, after this step.
  Distribution logprobs_of = Distribution::model;
  std::span<const Logprob> logprobs;
  double entropy_bits = 0;        ///< Of the sampled distribution, if the request asked for it.
  std::exception_ptr error = {};  ///< What was thrown, if the status is `failed`.
};

}  // namespace tauloop
