#include "replies.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <iterator>

namespace tauloop::scanning {
namespace {

using nlohmann::json;
using Use = std::function<void(const Text&)>;

/// Null stands for a member that is absent, and for any member of what is no object.
const json& member(const json& value, std::string_view key) {
  static const json absent;
  if (!value.is_object()) return absent;
  const auto found = value.find(key);
  return found == value.end() ? absent : *found;
}

/// The first of these members that is not null or empty.
const json& member(const json& value, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    const json& found = member(value, key);
    if (!(found.is_string() ? found.get_ref<const std::string&>().empty() : found.empty()))
      return found;
  }
  return member(value, *keys.begin());
}

std::string_view string_in(const json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
}

bool has_parts(const json& value) {
  return value.is_array() && !value.empty() && member(value[0], "type").is_string();
}

bool has_choices(const json& value) {
  // A quiz's choices are texts, and not replies.
  const json& choices = member(value, "choices");
  return choices.is_array() && (choices.empty() ? value.contains("model") : choices[0].is_object());
}

bool is_response(const json& value) {
  return string_in(member(value, "object")) == "response" || has_parts(member(value, "output"));
}

bool is_failure(const json& value) { return member(member(value, "error"), "message").is_string(); }

bool is_from_the_model(const json& message) {
  constexpr std::array<std::string_view, 8> roles{"assistant", "gpt",  "chatgpt", "model",
                                                  "bot",       "bard", "bing",    "function_call"};
  const std::string role = internal::lower_case(string_in(member(message, {"role", "from"})));
  return std::ranges::count(roles, role) > 0;
}

void add_call(const json& call, Text& text) {
  const json& function = call.contains("function") ? call["function"] : call;
  const json& arguments =
      member(call.contains("custom") ? call["custom"] : function, {"arguments", "input"});
  text.tool_calls.emplace_back(arguments.is_structured() ? arguments.dump() : string_in(arguments));
}

/// Appends a text or its parts to `channel`, but for parts of another channel. Images add nothing.
void add_parts(const json& value, std::string& channel, Text& text) {
  const std::string_view type = string_in(member(value, "type"));
  if (value.is_array()) {
    for (const json& part : value) add_parts(part, channel, text);
  } else if (!value.is_object()) {
    channel += string_in(value);
  } else if (type == "reasoning" || type == "thinking") {
    add_parts(member(value, {"content", "summary", "thinking", "text"}), text.reasoning, text);
  } else if (value.contains("arguments") || value.contains("input")) {
    add_call(value, text);
  } else {
    add_parts(member(value, {"text", "content", "refusal"}), channel, text);
  }
}

void add_message(const json& message, Text& text) {
  text.has_channels = true;
  add_parts(member(message, {"content", "value", "text", "refusal"}), text.content, text);
  // Some servers give the same reasoning under two names.
  add_parts(member(message, {"reasoning_content", "reasoning", "thinking"}), text.reasoning, text);
  for (const json& call : member(message, "tool_calls")) add_call(call, text);
  if (const json& call = member(message, "function_call"); call.is_object()) add_call(call, text);
}

void for_each_choice(const json& choices, std::string_view prompt, const Use& use) {
  if (choices.empty()) return use({});
  for (std::size_t place = 0; place < choices.size(); ++place) {
    const json& choice = choices[place];
    Text text{.choice = place, .prompt = prompt};
    if (member(choice, "index").is_number_unsigned()) text.choice = choice["index"];
    if (choice.is_string() || choice.is_null()) {
      text.content = string_in(choice);
    } else if (member(choice, "message").is_object()) {
      add_message(choice["message"], text);
    } else if (choice.contains("delta")) {
      throw Misshapen("this is a chunk of a streamed reply; join the chunks into whole replies");
    } else if (choice.contains("text")) {
      add_message(choice, text);
    } else {
      throw Misshapen(
          fmt::format("choice {} is not a text, and has no 'message' or 'text'", place));
    }
    use(text);
  }
}

void for_each_turn(const json& messages, std::string_view prompt, const Use& use) {
  // Every turn is judged with its prompt, so without a bound the time would grow as the square.
  constexpr std::size_t most_prompt_bytes = 1 << 20;
  std::string before(prompt);
  bool has_replied = false;
  for (std::size_t turn = 0; turn < messages.size(); ++turn) {
    const json& message = messages[turn];
    if (!member(message, {"role", "from"}).is_string())
      throw Misshapen(fmt::format("message {} has no 'role' or 'from'", turn));
    if (is_from_the_model(message)) {
      const std::size_t dropped = before.size() - std::min(before.size(), most_prompt_bytes);
      Text text{.turn = turn, .prompt = std::string_view(before).substr(dropped)};
      add_message(message, text);
      use(text);
      has_replied = true;
    }
    append_prompt(message, before);
  }
  if (!has_replied) use({});
}

}  // namespace

bool is_reply(const json& value) {
  return has_choices(value) || is_response(value) ||
         (value.contains("body") && (value.contains("status_code") || is_reply(value["body"]))) ||
         (value.size() == 1 && is_failure(value));
}

bool is_message(const json& value) {
  return value.contains("role") ? value.contains("content") || value.contains("tool_calls")
                                : value.contains("from") && value.contains("value");
}

bool has_messages(const json& value) {
  return value.is_array() && !value.empty() && is_message(value[0]);
}

bool is_of_the_api(const json& value) {
  return is_reply(value) || is_message(value) || has_messages(value) || has_parts(value);
}

void for_each_text(const json& value, std::string_view prompt, const Use& use) {
  Text text{.prompt = prompt};
  if (value.is_string() || value.is_null()) {
    text.content = string_in(value);
  } else if (has_choices(value)) {
    return for_each_choice(value["choices"], prompt, use);
  } else if (is_response(value)) {
    text.has_channels = true;
    add_parts(member(value, "output"), text.content, text);
  } else if (is_reply(value)) {
    // A request that failed has no text, whatever the server sent instead.
    const json& body = member(value, "body");
    const json& status = member(value, "status_code");
    if (!(status.is_number() && status >= 400)) return for_each_text(body, prompt, use);
  } else if (is_message(value)) {
    add_message(value, text);
  } else if (has_parts(value) && !has_messages(value)) {
    text.has_channels = true;
    add_parts(value, text.content, text);
  } else if (value.is_array()) {
    return has_messages(value) ? for_each_turn(value, prompt, use)
                               : for_each_choice(value, prompt, use);
  } else if (!is_failure(value)) {
    throw Misshapen(value.is_object()
                        ? "it is an object, and not a text or a reply; name a text in it with a "
                          "dotted --field"
                        : fmt::format("it is a {}, and not a text", value.type_name()));
  }
  use(text);
}

void append_prompt(const json& value, std::string& prompt) {
  if (value.is_array()) {
    // A conversation may end in a copy of the reply, which would then excuse itself.
    auto end = value.end();
    while (end != value.begin() && is_from_the_model(*std::prev(end))) --end;
    for (auto part = value.begin(); part != end; ++part) append_prompt(*part, prompt);
  } else if (value.is_object()) {
    for (const std::string_view key : {"body", "system", "instructions", "messages", "prompt",
                                       "input", "content", "value", "text", "output"})
      append_prompt(member(value, key), prompt);
  } else if (!string_in(value).empty()) {
    if (!prompt.empty()) prompt += "\n\n";
    prompt += string_in(value);
  }
}

}  // namespace tauloop::scanning
