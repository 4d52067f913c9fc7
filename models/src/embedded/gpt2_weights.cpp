#include "embedded/gpt2_weights.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/json.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace tauloop {
namespace {

class Reader {
 public:
  explicit Reader(Safetensors& file) : file_(file) {}

  std::vector<float> tensor(const std::string& name, const Safetensors::Shape& shape) {
    file_.require(stored_name(name), shape);
    std::vector<float> values(shape.front() * (shape.size() > 1 ? shape.back() : 1));
    file_.read(stored_name(name), 0, values);
    return values;
  }

  Gpt2Weights::Norm norm(const std::string& name, std::size_t width) {
    return {tensor(name + ".weight", {width}), tensor(name + ".bias", {width})};
  }

  /// transformers' Conv1D, which is stored as [inputs, outputs].
  Linear conv(const std::string& name, std::size_t inputs, std::size_t outputs) {
    file_.require(stored_name(name + ".weight"), {inputs, outputs});
    Linear linear(inputs, outputs);
    by_rows(name + ".weight", inputs, outputs, [&](std::size_t input, const float* row) {
      for (std::size_t output = 0; output < outputs; output += Linear::panel) {
        std::copy_n(row + output, std::min(Linear::panel, outputs - output),
                    &linear.weight(input, output));
      }
    });
    std::ranges::copy(tensor(name + ".bias", {outputs}), linear.bias().begin());
    return linear;
  }

  /// A table that is stored as [outputs, inputs].
  Linear table(const std::string& name, std::size_t inputs, std::size_t outputs) {
    file_.require(stored_name(name), {outputs, inputs});
    Linear linear(inputs, outputs);
    by_rows(name, outputs, inputs, [&](std::size_t output, const float* row) {
      for (std::size_t input = 0; input < inputs; ++input)
        linear.weight(input, output) = row[input];
    });
    return linear;
  }

 private:
  /// A model that was saved with its head has a prefix on every other tensor.
  std::string stored_name(const std::string& name) const {
    return file_.contains("transformer." + name) ? "transformer." + name : name;
  }

  template <class Store>
  void by_rows(const std::string& name, std::size_t rows, std::size_t columns, Store store) {
    constexpr std::size_t at_once = 32;
    std::vector<float> buffer(at_once * columns);
    for (std::size_t first = 0; first < rows; first += at_once) {
      const std::size_t count = std::min(at_once, rows - first);
      file_.read(stored_name(name), first * columns, std::span(buffer).first(count * columns));
      for (std::size_t row = 0; row < count; ++row)
        store(first + row, buffer.data() + row * columns);
    }
  }

  Safetensors& file_;
};

}  // namespace

Gpt2Shape::Gpt2Shape(std::string_view config_json, const std::string& model_name) try {
  const auto config = internal::parse_data(config_json, "config.json");
  const auto given = [&](const char* key) {
    return config.contains(key) && !config[key].is_null();
  };
  const std::string type = config.value("model_type", "unknown");
  if (type != "gpt2") {
    throw InputError(fmt::format(
        "'{}' has the architecture '{}', but the embedded model runs only the GPT-2 "
        "family, such as "
        "openai-community/gpt2 and distilbert/distilgpt2; for others, use the Python package's "
        "command with --backend transformers (in a study, backend: transformers)",
        model_name, type));
  }
  const std::string activation = config.value("activation_function", "gelu_new");
  if ((activation != "gelu_new" && activation != "gelu_pytorch_tanh") ||
      !config.value("scale_attn_weights", true) ||
      config.value("scale_attn_by_inverse_layer_idx", false)) {
    throw InputError(
        fmt::format("'{}' is a variant of GPT-2 with another activation or attention scale, "
                    "which the embedded model does not run",
                    model_name));
  }
  const auto extent = [&](const char* key, double high) {
    return static_cast<std::size_t>(require_range(fmt::format("{} in config.json", key),
                                                  config.at(key).get<double>(), 1, high));
  };
  vocab_size = extent("vocab_size", max_vocab_size);
  positions = extent("n_positions", 1 << 20);
  width = extent("n_embd", 1 << 16);
  inner = given("n_inner") ? extent("n_inner", 1 << 18) : 4 * width;
  heads = extent("n_head", static_cast<double>(width));
  layers = extent("n_layer", 1024);
  epsilon = config.value("layer_norm_epsilon", 1e-5F);
  tied = config.value("tie_word_embeddings", true);
  if (width % heads != 0) throw InputError("n_embd in config.json is not a multiple of n_head");
  if (given("eos_token_id")) {
    for (const auto& id : config["eos_token_id"]) {
      if (id >= 0 && id < vocab_size) end_of_text.push_back(id.get<Token>());
    }
  }
} catch (const nlohmann::json::exception& error) {
  throw InputError(fmt::format("config.json of '{}' is damaged: {}", model_name, error.what()));
}

Gpt2Weights Gpt2Weights::read(Safetensors& file, const Gpt2Shape& shape, const Progress& progress) {
  Reader reader(file);
  const std::size_t width = shape.width;
  Gpt2Weights weights{reader.table("wte.weight", width, shape.vocab_size),
                      std::nullopt,
                      reader.tensor("wpe.weight", {shape.positions, width}),
                      {},
                      reader.norm("ln_f", width)};
  if (!shape.tied) weights.untied_head = reader.table("lm_head.weight", width, shape.vocab_size);
  for (std::size_t layer = 0; layer < shape.layers; ++layer) {
    const std::string at = fmt::format("h.{}.", layer);
    weights.layers.push_back(
        {reader.norm(at + "ln_1", width), reader.conv(at + "attn.c_attn", width, 3 * width),
         reader.conv(at + "attn.c_proj", width, width), reader.norm(at + "ln_2", width),
         reader.conv(at + "mlp.c_fc", width, shape.inner),
         reader.conv(at + "mlp.c_proj", shape.inner, width)});
    if (progress)
      progress("loading the model", static_cast<double>(layer + 1),
               static_cast<double>(shape.layers));
  }
  return weights;
}

}  // namespace tauloop
