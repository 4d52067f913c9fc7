#pragma once

#include <nlohmann/json.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tauloop::internal {

/// Keeps an object's keys in the order in which they were added.
using Json = nlohmann::ordered_json;

inline constexpr std::size_t max_data_depth = 32;

/// Throws InputError if the text has more levels or values than these. It builds nothing, and
/// leaves errors of syntax to the parser.
void require_json_within(std::string_view text, std::size_t levels, std::size_t values,
                         const std::string& origin);

/// For a large file of data. Throws InputError past the limits of depth and size, and else what the
/// parser throws. Comments are allowed.
nlohmann::json parse_data(std::string_view text, const std::string& origin);

/// Bytes that are not UTF-8 become U+FFFD.
std::string dumped(const Json& json, int indent = -1);

/// The JSON library casts any number to an integer unchecked. So this first throws InputError
/// unless each one in `json`, other than under the key `except`, is whole and from 0 to `most`.
const nlohmann::json& counts_in(const nlohmann::json& json, std::uint64_t most,
                                const std::string& origin, const char* except = nullptr);

}  // namespace tauloop::internal
