#pragma once

// Seeded rows and chains for property tests, and short ways to write fixed ones.

#include "support/reference.hpp"

#include <tauloop/controllers/thermostat.hpp>
#include <tauloop/core/logits.hpp>
#include <tauloop/core/pipeline.hpp>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace tauloop::test {

using Random = std::mt19937_64;
using Links = std::vector<reference::Link>;

enum class Shape : std::uint8_t { zipf, gaussian, few_values, equal, rising, falling, holes, wide };
inline constexpr int shape_count = 8;

std::vector<float> make_row(Shape shape, std::size_t size, Random& random);

/// Of what every back end runs, unless `cpu_only` lets in the stages that are no prefix.
reference::Chain random_chain(std::size_t vocab_size, Random& random, bool cpu_only = false);

/// A prompt of few different tokens, so that it has repeats.
std::vector<Token> random_prompt(std::size_t vocab_size, Random& random);

std::string describe(const reference::Chain& chain);

Pipeline pipeline_of(const reference::Chain& chain);

/// A random chain, and sometimes the parts that the reference lacks: the guard, `keep_quotes`,
/// `no_repeat_ngram` and moving targets.
Pipeline random_pipeline(std::size_t vocab_size, Random& random, bool cpu_only = false);

Pipeline filters(const Links& links, Compose compose = Compose::intersection);
Pipeline mirostat_v2(const MuOptions& options, const Links& links = {});
Pipeline mirostat_v1(const MuOptions& options, const Links& links = {});

Pipeline thermostat(const MuOptions& options, const HeatLaw& heat);

/// The natural logarithms.
std::vector<float> logs(const std::vector<double>& probabilities);

std::vector<std::uint32_t> mask_of(const std::vector<bool>& allowed);

/// A row in some type, and the floats that it holds once rounded to that type.
struct TypedRow {
  TypedRow(const std::vector<float>& row, Dtype type);
  Logits logits() const {
    return dtype == Dtype::float32 ? Logits(values) : Logits(bits.data(), bits.size(), dtype);
  }

  Dtype dtype;
  std::vector<float> values;
  std::vector<std::uint16_t> bits;
};

/// Every field's bits, so that comparing two of these is exact and NaN equals NaN.
std::string bits_of(const Step& step);

}  // namespace tauloop::test
