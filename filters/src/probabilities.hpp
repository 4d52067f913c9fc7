#pragma once

// numerics::exp2 over many values. The results are those of the plain function, bit for bit, but
// the compiler vectorises the loops for each instruction set.

#include <tauloop/core/candidates.hpp>

#include <span>

namespace tauloop::internal {

/// Writes 2^-(gap + top_surprise) for each gap.
void probabilities_of(std::span<const double> gaps, double top_surprise, double* out);

/// Writes each token's probability under `softmax`.
void probabilities_of(std::span<const Candidate> tokens, const Softmax& softmax, double* out);

}  // namespace tauloop::internal
