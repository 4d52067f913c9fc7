#pragma once

#include <tauloop/configs/config.hpp>
#include <tauloop/core/error.hpp>
#include <tauloop/core/state.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tauloop::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Python's Step.
struct Result : Step {
  int status = 0;  ///< A RowStatus.
};

/// The texts of a Python iterable of bytes or str, which is read when a config first needs them.
class LazyVocabulary {
 public:
  explicit LazyVocabulary(nb::object texts) : source_(std::move(texts)) {}

  Pipeline bind(const Config& config);

  /// A list of bytes, or None if no config has needed them.
  nb::object used() const;

 private:
  nb::object source_;
  std::vector<std::string> texts_;
};

/// None is the config's seed, and -1 a random one.
Seed seed_from(const Config& config, nb::handle seed, std::uint64_t stream);

/// Any iterable of whole numbers, or an array of them.
std::vector<Token> tokens_from(nb::handle tokens);

inline nb::bytes bytes_from(std::span<const std::byte> bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

inline std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

void bind_config(nb::module_& module);
void bind_sampler(nb::module_& module);
void bind_batch_sampler(nb::module_& module);

}  // namespace tauloop::python
