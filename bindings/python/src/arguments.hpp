#pragma once

// Converts the Python objects that several classes take as arguments.

#include <tauloop/configs/config.hpp>
#include <tauloop/core/state.hpp>

#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace tauloop::python {

namespace nb = nanobind;

/// A Config, or the one that a dict, a preset's name or a path gives.
Config config_from(nb::handle config);

/// Reads what Config::json wrote, for a pickle.
Config restored_config(const std::string& json);

/// "model" or "sampled". `key` names the argument in an error.
Distribution distribution_named(const std::string& key, const std::string& name);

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

}  // namespace tauloop::python
