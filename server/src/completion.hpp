#pragma once

// A request for generated text, and what llama-server is sent in its place.

#include "protocol.hpp"
#include "settings.hpp"

#include <cstdint>
#include <string>

namespace tauloop::server {

/// Whether a POST to this path generates text from a JSON request.
bool is_completion_route(const std::string& path);

/// Whether a POST to this path is known to generate nothing.
bool is_plain_route(const std::string& path);

/// Throws RequestError for JSON so deep or so large that it could exhaust llama-server's stack or
/// our memory.
void check_json_limits(const std::string& body);

class Completion {
 public:
  /// Throws RequestError unless the body is a JSON object within those limits.
  explicit Completion(const Request& request);

  /// The request's fields. On the routes that have `extra_params`, those count too.
  const nlohmann::json& fields() const { return fields_; }

  /// Whether it asks for llama.cpp's sampler for filling in code, which we lack.
  bool wants_infill_sampler() const;

  SamplingJob job(const Settings& settings, bool texts) const;

  /// The request, with the fields that make llama-server use the job with this handle.
  Request with_handle(std::int32_t handle) const;

 private:
  const Request& request_;
  nlohmann::json fields_;
  bool has_extra_params_;
};

}  // namespace tauloop::server
