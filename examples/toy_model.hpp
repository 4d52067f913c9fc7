#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

inline constexpr int vocab_size = 1000;

/// Stands in for a language model: a Zipf law whose order depends on the last token.
inline std::vector<float> next_logits(int last_token) {
  std::vector<float> logits(vocab_size);
  for (int rank = 0; rank < vocab_size; ++rank) {
    const auto token = static_cast<std::size_t>((rank * 7 + last_token * 31 + 1) % vocab_size);
    logits[token] = -1.2F * std::log(static_cast<float>(rank + 1));
  }
  return logits;
}
