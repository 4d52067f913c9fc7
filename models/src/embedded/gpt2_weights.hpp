#pragma once

#include "embedded/linear.hpp"
#include "embedded/safetensors.hpp"

#include <tauloop/models/language_model.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

struct Gpt2Shape {
  /// From the text of config.json. Throws InputError for another architecture.
  Gpt2Shape(std::string_view config_json, const std::string& model_name);

  std::size_t vocab_size;
  std::size_t positions;
  std::size_t width;
  std::size_t inner;
  std::size_t heads;
  std::size_t layers;
  float epsilon;
  bool tied;
  std::vector<Token> end_of_text;
};

struct Gpt2Weights {
  struct Norm {
    std::vector<float> gain;
    std::vector<float> bias;
  };

  struct Layer {
    Norm attention_norm;
    Linear query_key_value;
    Linear attention_out;
    Norm mlp_norm;
    Linear mlp_in;
    Linear mlp_out;
  };

  static Gpt2Weights read(Safetensors& file, const Gpt2Shape& shape, const Progress& progress);

  Linear embeddings;  ///< A token's embedding is its column.
  std::optional<Linear> untied_head;
  std::vector<float> positions;
  std::vector<Layer> layers;
  Norm final_norm;
};

}  // namespace tauloop
