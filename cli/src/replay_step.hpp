#pragma once

#include <tauloop/core/pipeline.hpp>
#include <tauloop/models/trace.hpp>

#include <functional>
#include <optional>
#include <span>

namespace tauloop::cli {

/// Takes one step on some device: accepts `token` or else draws, fills `probabilities` unless it is
/// empty, and gives the state after. Throws RowError for a bad row.
using ReplayStep = std::function<TraceStep(Logits row, std::optional<Token> token,
                                           std::span<double> probabilities, SequenceState& state)>;

ReplayStep replay_on_cuda(const Pipeline& pipeline, int vocab_size, Seed seed);

}  // namespace tauloop::cli
