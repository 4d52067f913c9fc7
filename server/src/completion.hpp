#pragma once

// A request for generated text, and what llama-server is sent in its place.

#include "dialect.hpp"
#include "protocol.hpp"
#include "settings.hpp"

#include <cstdint>
#include <string>

namespace tauloop::server {

/// Whether a POST to this path is known to generate nothing.
bool is_plain_route(const std::string& path);

/// Throws RequestError for JSON so deep or so large that it could exhaust llama-server's stack or
/// our memory.
void check_json_limits(const std::string& body);

class Completion {
 public:
  /// Throws RequestError unless the body is a JSON object within those limits.
  Completion(const Request& request, const Dialect& dialect);

  const Dialect& dialect() const { return dialect_; }
  const Conversation& conversation() const { return conversation_; }
  bool is_stream() const { return field_of(fields_, "stream") == true; }

  /// The request's fields. On the routes that have `extra_params`, those count too.
  const nlohmann::json& fields() const { return fields_; }

  /// Whether it asks for llama.cpp's sampler for filling in code, which we lack.
  bool wants_infill_sampler() const;

  SamplingJob job(const Settings& settings, bool is_inspected) const;

  /// The request, with the fields that make llama-server use the job with this handle.
  Request with_handle(std::int32_t handle) const;

 private:
  const Request& request_;
  const Dialect& dialect_;
  nlohmann::json fields_;
  bool is_chat_ = false;
  Conversation conversation_{{}};
};

}  // namespace tauloop::server
