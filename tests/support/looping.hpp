#pragma once

// A model that loops, for tests of the loop guard.

#include <tauloop/core/logits.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace tauloop::test {

inline constexpr int looping_vocab_size = 1000;
inline constexpr Token loop_period = 7;

/// A space and a word, which differs for each number.
inline std::string made_up_word(std::size_t number) {
  std::string word = " w";
  do {
    word += static_cast<char>('a' + number % 26);
  } while ((number /= 26) > 0);
  return word;
}

inline std::vector<std::string> made_up_vocabulary(std::size_t size = looping_vocab_size) {
  std::vector<std::string> words;
  while (words.size() < size) words.push_back(made_up_word(words.size()));
  return words;
}

/// Tokens 0 to 6 follow one another round and round, `sureness` nats ahead of a token that leaves
/// the loop. From there the likeliest text counts upwards, and so never repeats until it reaches
/// the last id, which leads back into the loop.
inline std::vector<float> looping_row(Token last, float sureness = 4) {
  std::vector<float> row(looping_vocab_size, -2000);
  const bool in_loop = last < loop_period;
  row[static_cast<std::size_t>((last + 1) % (in_loop ? loop_period : looping_vocab_size))] = 0;
  if (in_loop) row[700] = -sureness;
  return row;
}

}  // namespace tauloop::test
