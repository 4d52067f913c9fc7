// GPT-2's forward pass. Each row is worked on by itself, through Eigen maps of its own, so that the
// order of its sums does not depend on what shares its batch.

#include "embedded/gpt2.hpp"

#include "embedded/gpt2_weights.hpp"
#include "embedded/tokenizer.hpp"
#include "hub/model_files.hpp"

#include <tauloop/core/error.hpp>

#include <tauloop/io/files.hpp>

#include <fmt/core.h>
#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <utility>

namespace tauloop {
namespace {

using Vector = Eigen::Map<Eigen::ArrayXf>;
using ConstVector = Eigen::Map<const Eigen::ArrayXf>;
using Columns = Eigen::Map<const Eigen::MatrixXf>;

Eigen::Index length(std::size_t size) { return static_cast<Eigen::Index>(size); }

/// Visits a few columns at a time, and prefetches later ones. Attention waits on memory, and Eigen
/// reads a matrix in an order that the processor does not predict.
template <class Visit>
void by_tiles(const Columns& matrix, const Visit& visit) {
  constexpr Eigen::Index tile = 8;
  constexpr Eigen::Index line = 16;
  Eigen::Index fetched = 0;
  for (Eigen::Index first = 0; first < matrix.cols(); first += tile) {
    const Eigen::Index ahead = std::min(first + 3 * tile, matrix.cols()) * matrix.rows();
    for (; fetched < ahead; fetched += line) __builtin_prefetch(matrix.data() + fetched);
    visit(first, std::min(tile, matrix.cols() - first));
  }
}

/// Keys and values, with one head's positions side by side.
struct KeyValues final : LanguageModel::Cache {
  KeyValues(const Gpt2Shape& shape, std::size_t room)
      : head_size(shape.width / shape.heads),
        planes(2 * shape.layers * shape.heads),
        capacity(room),
        numbers(planes * capacity * head_size) {}

  /// Even planes hold a head's keys, and odd ones its values.
  float* plane(std::size_t number) const { return numbers.data() + number * capacity * head_size; }

  std::size_t head_size;
  std::size_t planes;
  std::size_t capacity;
  std::size_t size = 0;
  FloatArray numbers;
};

class Gpt2 final : public LanguageModel {
 public:
  Gpt2(ModelInfo info, Gpt2Shape shape, Tokenizer tokenizer, Gpt2Weights weights, int threads)
      : info_(std::move(info)),
        shape_(std::move(shape)),
        tokenizer_(std::move(tokenizer)),
        weights_(std::move(weights)),
        pool_(threads),
        scores_(static_cast<std::size_t>(pool_.threads()),
                Eigen::VectorXf(length(shape_.positions))) {}

  const ModelInfo& info() const override { return info_; }
  std::vector<Token> encode(std::string_view text) const override {
    return tokenizer_.encode(text);
  }
  std::string_view text_of(Token token) const override { return tokenizer_.text_of(token); }

  std::unique_ptr<Cache> new_cache(int capacity, const Cache* prefix) override {
    const auto* source = static_cast<const KeyValues*>(prefix);
    require_range("a sequence's capacity", capacity,
                  source != nullptr ? static_cast<double>(source->size) : 1, info_.context);
    auto cache = std::make_unique<KeyValues>(shape_, static_cast<std::size_t>(capacity));
    if (source == nullptr) return cache;
    cache->size = source->size;
    for (std::size_t plane = 0; plane < cache->planes; ++plane) {
      std::copy_n(source->plane(plane), source->size * source->head_size, cache->plane(plane));
    }
    return cache;
  }

  void forward(std::span<const Feed> feeds, std::span<float> logits) override {
    const std::vector<std::size_t> wanted = embed(feeds, logits.size());
    for (std::size_t number = 0; number < shape_.layers; ++number) {
      const Gpt2Weights::Layer& layer = weights_.layers[number];
      each_row([&](std::size_t row) { normalise(layer.attention_norm, row, row); });
      layer.query_key_value.apply(narrow_.data(), rows_.size(), wide_.data(), pool_);
      attend(number);
      add_to_stream(layer.attention_out, narrow_);

      each_row([&](std::size_t row) { normalise(layer.mlp_norm, row, row); });
      layer.mlp_in.apply(narrow_.data(), rows_.size(), wide_.data(), pool_);
      each_row([&](std::size_t row) {
        Vector x(wide_.data() + row * shape_.inner, length(shape_.inner));
        // GELU, in the tanh form that GPT-2 was trained with. The first factor is sqrt(2 / pi).
        x = 0.5F * x * (1 + (0.7978845608F * (x + 0.044715F * x.cube())).tanh());
      });
      add_to_stream(layer.mlp_out, wide_);
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) normalise(weights_.final_norm, wanted[i], i);
    const Linear& head = weights_.untied_head ? *weights_.untied_head : weights_.embeddings;
    head.apply(narrow_.data(), wanted.size(), logits.data(), pool_);
  }

 private:
  struct Row {
    KeyValues* cache;
    std::size_t position;
  };

  template <class Body>
  void each_row(const Body& body) {
    pool_.for_each(rows_.size(), [&](std::size_t row, int /*thread*/) { body(row); });
  }

  /// Starts a row for each token, and returns the rows whose logits are wanted.
  std::vector<std::size_t> embed(std::span<const Feed> feeds, std::size_t logit_room) {
    std::vector<std::size_t> wanted;
    rows_.clear();
    stream_.clear();
    for (const Feed& feed : feeds) {
      auto* cache = static_cast<KeyValues*>(feed.cache);
      const auto count = static_cast<double>(feed.tokens.size());
      require_range("the number of tokens fed", count, 0,
                    static_cast<double>(cache->capacity - cache->size));
      require_range("a feed's outputs", feed.outputs, 0, count);
      for (std::size_t i = 0; i < feed.tokens.size(); ++i) {
        const auto token = static_cast<std::size_t>(
            require_range("a token", feed.tokens[i], 0, info_.vocab_size - 1));
        const std::size_t position = cache->size + i;
        for (std::size_t k = 0; k < shape_.width; ++k) {
          stream_.push_back(weights_.embeddings.weight(k, token) +
                            weights_.positions[position * shape_.width + k]);
        }
        if (i + static_cast<std::size_t>(feed.outputs) >= feed.tokens.size())
          wanted.push_back(rows_.size());
        rows_.push_back({cache, position});
      }
    }
    if (logit_room < wanted.size() * shape_.vocab_size)
      throw InputError("forward: too little room for the logits");
    for (const Row& row : rows_) ++row.cache->size;
    narrow_.resize(stream_.size());
    change_.resize(stream_.size());
    wide_.resize(rows_.size() * std::max(3 * shape_.width, shape_.inner));
    return wanted;
  }

  /// From a row of the stream to a row of `narrow_`.
  void normalise(const Gpt2Weights::Norm& norm, std::size_t from, std::size_t to) {
    const Eigen::Index width = length(shape_.width);
    const ConstVector x(stream_.data() + from * shape_.width, width);
    // A reduction of an expression starts at its first element; of a map, at an aligned one.
    const float mean = (x * 1.0F).mean();
    const float scale = 1 / std::sqrt((x - mean).square().mean() + shape_.epsilon);
    Vector(narrow_.data() + to * shape_.width, width) =
        (x - mean) * scale * ConstVector(norm.gain.data(), width) +
        ConstVector(norm.bias.data(), width);
  }

  /// From queries, keys and values in `wide_` to the heads' outputs in `narrow_`.
  void attend(std::size_t layer) {
    const std::size_t size = shape_.width / shape_.heads;
    const auto plane_of = [&](std::size_t head) { return 2 * (layer * shape_.heads + head); };
    each_row([&](std::size_t row) {
      const auto [cache, position] = rows_[row];
      for (std::size_t head = 0; head < shape_.heads; ++head) {
        for (const std::size_t kind : {0UL, 1UL}) {
          std::copy_n(wide_.data() + (3 * row + 1 + kind) * shape_.width + head * size, size,
                      cache->plane(plane_of(head) + kind) + position * size);
        }
      }
    });
    pool_.for_each(rows_.size() * shape_.heads, [&](std::size_t item, int thread) {
      const std::size_t row = item % rows_.size();
      const std::size_t head = item / rows_.size();
      const auto [cache, position] = rows_[row];
      const Eigen::Index seen = length(position + 1);
      const Columns keys(cache->plane(plane_of(head)), length(size), seen);
      const Columns values(cache->plane(plane_of(head) + 1), length(size), seen);
      const ConstVector query(wide_.data() + 3 * row * shape_.width + head * size, length(size));
      auto scores = scores_[static_cast<std::size_t>(thread)].head(seen);
      by_tiles(keys, [&](Eigen::Index first, Eigen::Index count) {
        scores.segment(first, count).noalias() =
            keys.middleCols(first, count).transpose() * query.matrix();
      });
      // The floor keeps subnormal weights, which are very slow, out of the product.
      scores = ((scores.array() - scores.maxCoeff()) / std::sqrt(static_cast<float>(size)))
                   .max(-50.0F)
                   .exp();
      scores /= scores.sum();
      Vector mixed(narrow_.data() + row * shape_.width + head * size, length(size));
      mixed.setZero();
      by_tiles(values, [&](Eigen::Index first, Eigen::Index count) {
        mixed.matrix().noalias() += values.middleCols(first, count) * scores.segment(first, count);
      });
    });
  }

  void add_to_stream(const Linear& linear, const std::vector<float>& input) {
    linear.apply(input.data(), rows_.size(), change_.data(), pool_);
    Vector(stream_.data(), length(stream_.size())) +=
        ConstVector(change_.data(), length(change_.size()));
  }

  ModelInfo info_;
  Gpt2Shape shape_;
  Tokenizer tokenizer_;
  Gpt2Weights weights_;
  internal::ThreadPool pool_;

  std::vector<Row> rows_;
  std::vector<float> stream_;  ///< The residual stream, a row per token.
  std::vector<float> narrow_;  ///< Activations as wide as the stream.
  std::vector<float> wide_;    ///< Queries, keys and values; or the MLP's hidden layer.
  std::vector<float> change_;  ///< What a sublayer adds to the stream.
  std::vector<Eigen::VectorXf> scores_;
};

std::string text_in(const std::filesystem::path& path) {
  return internal::read_text(path, 64 << 20);
}

Tokenizer read_tokenizer(ModelFiles& files) {
  const bool older_form =
      !files.local("tokenizer.json") && files.local("vocab.json") && files.local("merges.txt");
  if (const auto path = older_form ? std::nullopt : files.find("tokenizer.json")) {
    return Tokenizer(Tokenizer::parse(text_in(*path)));
  }
  const std::string vocabulary = text_in(files.require("vocab.json"));
  return Tokenizer(Tokenizer::parse(vocabulary, text_in(files.require("merges.txt"))));
}

}  // namespace

std::unique_ptr<LanguageModel> open_gpt2(const ModelOptions& options, const Progress& progress) {
  ModelFiles files(options, progress);
  Gpt2Shape shape(text_in(files.require("config.json")), options.name);
  Tokenizer tokenizer = read_tokenizer(files);
  Safetensors file(files.require("model.safetensors"));
  Gpt2Weights weights = Gpt2Weights::read(file, shape, progress);
  if (static_cast<std::size_t>(tokenizer.size()) > shape.vocab_size) {
    throw InputError(fmt::format("the tokenizer of '{}' has {} tokens, but its weights only {}",
                                 options.name, tokenizer.size(), shape.vocab_size));
  }

  const std::size_t per_layer = 4 * shape.width + 2 * shape.inner;
  const std::size_t tables = shape.vocab_size * (shape.tied ? 1 : 2) + shape.positions;
  ModelInfo info{.name = options.name,
                 .revision = files.commit().empty() ? fmt::format("xxh3-{:016x}", file.digest())
                                                    : files.commit(),
                 .vocab_size = static_cast<int>(shape.vocab_size),
                 .context = static_cast<int>(shape.positions),
                 .end_of_text = shape.end_of_text,
                 .weight_bytes = (tables + shape.layers * per_layer) * shape.width * sizeof(float),
                 .cache_bytes_per_token = 2 * shape.layers * shape.width * sizeof(float),
                 .options = {{"backend", "embedded"}, {"device", "cpu"}, {"dtype", "float32"}}};
  return std::make_unique<Gpt2>(std::move(info), std::move(shape), std::move(tokenizer),
                                std::move(weights), options.threads);
}

}  // namespace tauloop
