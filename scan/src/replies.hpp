#pragma once

// What a model wrote in a JSON value: a plain text, a reply of the OpenAI API or a conversation.

#include <tauloop/core/error.hpp>

#include <nlohmann/json.hpp>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::scanning {

/// A record's fault, before its place is added.
struct Misshapen : InputError {
  using InputError::InputError;
};

/// One reply. Each channel is judged by itself, since an answer may well repeat its reasoning.
struct Text {
  std::optional<std::size_t> choice = {};
  std::optional<std::size_t> turn = {};
  std::string_view prompt = {};

  bool has_channels = false;  ///< If not, it is a plain text, which is in `content`.
  std::string content = {};
  std::string reasoning = {};
  std::vector<std::string> tool_calls = {};  ///< The arguments of each.
};

/// A completion, a Responses object, a batch's wrapper of one, or the error that came instead.
bool is_reply(const nlohmann::json& value);

bool is_message(const nlohmann::json& value);
bool has_messages(const nlohmann::json& value);

/// A reply, a message, a conversation or a message's parts. Such a value is no column of texts.
bool is_of_the_api(const nlohmann::json& value);

/// Calls `use` at least once, so that no record goes without a line. Throws Misshapen.
void for_each_text(const nlohmann::json& value, std::string_view prompt,
                   const std::function<void(const Text&)>& use);

/// Appends what a model would have read of a text, a conversation or a request.
void append_prompt(const nlohmann::json& value, std::string& prompt);

}  // namespace tauloop::scanning
