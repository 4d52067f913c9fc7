#pragma once

// A client's request for generated text.

#include "dialect.hpp"

#include <cstdint>
#include <string>

namespace tauloop::server {

/// A prompt may be a million token ids.
inline constexpr std::size_t max_json_values = 2'000'000;

/// Throws RequestError for JSON so deep or so large that it could exhaust a server's stack or
/// our memory.
void check_json_limits(const std::string& body);

class Completion {
 public:
  /// Throws RequestError unless the body is a JSON object within those limits. `request` must
  /// outlive this.
  Completion(const Request& request, Form form);

  const Request& request() const { return request_; }
  Form form() const { return form_; }
  const Dialect& dialect() const { return Dialect::of(form_); }
  bool is_chat() const { return is_chat_; }
  const Conversation& conversation() const { return conversation_; }
  bool is_stream() const { return dialect().is_stream(fields_); }

  /// The request's fields. On the routes that have `extra_params`, those count too.
  const nlohmann::json& fields() const { return fields_; }

  /// How many choices it asks for, of each prompt.
  std::uint32_t choices() const;

  /// One, unless it has a list of prompts.
  std::size_t prompts() const;
  const nlohmann::json& prompt(std::size_t number) const;

  /// That of the choice with this index in the reply.
  const nlohmann::json& prompt_of(int choice) const {
    return prompt(static_cast<std::uint32_t>(choice) / choices());
  }

 private:
  const Request& request_;
  Form form_;
  nlohmann::json fields_;
  bool is_chat_ = false;
  bool has_list_of_prompts_ = false;
  Conversation conversation_{{}};
};

}  // namespace tauloop::server
