#pragma once

#include <tauloop/core/error.hpp>

#include <nlohmann/json.hpp>

#include <cstdint>
#include <string>

namespace tauloop {

/// The JSON library casts any number to an integer unchecked. So this first throws InputError
/// unless each one in `json`, other than under the key `except`, is whole and from 0 to `most`.
inline const nlohmann::json& counts_in(const nlohmann::json& json, std::uint64_t most,
                                       const std::string& origin, const char* except = nullptr) {
  if (json.is_number() && !(json.is_number_unsigned() && json.get<std::uint64_t>() <= most))
    throw InputError(origin + " is damaged: " + json.dump() +
                     " stands where an id or a count must");
  for (auto part = json.begin(); json.is_structured() && part != json.end(); ++part) {
    if (except == nullptr || json.is_array() || part.key() != except)
      counts_in(*part, most, origin, except);
  }
  return json;
}

}  // namespace tauloop
