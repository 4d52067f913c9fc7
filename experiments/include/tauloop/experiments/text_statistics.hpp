#pragma once

// Figures of texts, over their token ids. One that a text is too short for is NaN.

#include <tauloop/core/logits.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace tauloop {

/// For each token, whether the n-gram that it ends has been seen before.
std::vector<bool> repeats(std::span<const Token> tokens, int n);

/// 100 * (1 - distinct / all), over the n-grams.
double repetition_percent(std::span<const Token> tokens, int n);

/// The exponent s of frequency ~ rank^-s, by least squares on the logarithms.
double zipf_coefficient(std::span<const Token> tokens);

/// Each text's BLEU-4 with the others as references (Zhu et al., "Texygen", 2018), from 0 to 1. An
/// order with no match counts 0.1 of one. Higher means that the texts are more alike.
std::vector<double> self_bleu(std::span<const std::vector<Token>> texts);

struct Loop {
  std::size_t start;  ///< Of the phrase's first appearance.
  std::size_t period;
};

/// The longest ending that is one phrase three times or more, and at least 12 tokens.
std::optional<Loop> find_loop(std::span<const Token> tokens);

/// The cross-entropy, in bits, of top-k or of top-p sampling from a Zipf law with exponent `s`.
double zipf_top_k_cross_entropy(double k, double s, int vocab_size);
double zipf_top_p_cross_entropy(double p, double s, int vocab_size);

}  // namespace tauloop
