#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tauloop::internal {

/// Keeps an object's keys in the order in which they were added.
using Json = nlohmann::ordered_json;

struct JsonLimits {
  std::size_t levels = 32;         ///< Copying or printing a value recurses.
  std::size_t values = 8'000'000;  ///< Each takes up to about 100 bytes.
  bool allow_comments = true;
};

/// Parses JSON that may be large, in one pass. Throws InputError past the limits, and the JSON
/// library's own exceptions for bad syntax.
nlohmann::json parse_data(std::string_view text, const std::string& origin,
                          const JsonLimits& limits = {});

/// Bytes that are not UTF-8 become U+FFFD.
std::string dumped(const Json& json, int indent = -1);

/// The JSON library casts any number to an integer unchecked. So this first throws InputError
/// unless each one in `json`, other than under the key `except`, is whole and from 0 to `most`.
const nlohmann::json& counts_in(const nlohmann::json& json, std::uint64_t most,
                                const std::string& origin, const char* except = nullptr);

}  // namespace tauloop::internal
