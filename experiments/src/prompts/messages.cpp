#include "prompts/records.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/study.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <map>

namespace tauloop {
namespace {

using nlohmann::json;

std::string role_of(const json& message, const std::string& where) {
  static const std::map<std::string, std::string> roles{
      {"system", "system"}, {"user", "user"}, {"assistant", "assistant"}, {"human", "user"},
      {"gpt", "assistant"}, {"tool", "tool"}, {"developer", "developer"}};
  const std::string role = message.at(message.contains("from") ? "from" : "role");
  if (const auto known = roles.find(internal::lower_case(role)); known != roles.end())
    return known->second;
  throw InputError(fmt::format(
      "{}: the role '{}' is not system, user, assistant, tool or developer", where, role));
}

/// A text, or a list of parts that are all text.
std::string content_of(const json& message) {
  const json& content = message.at(message.contains("from") ? "value" : "content");
  if (!content.is_array()) return content;
  std::string text;
  for (const json& part : content) text += part.at("text").get<std::string>();
  return text;
}

}  // namespace

std::vector<Message> study::messages_in(const json& list, const std::string& where) {
  std::vector<Message> messages;
  const InputError misshapen(where + ": messages must be a list such as " +
                             R"([{"role": "user", "content": "Hello"}], with text alone)");
  if (!list.is_array() || list.empty()) throw InputError(misshapen);
  try {
    for (const json& message : list)
      messages.push_back({role_of(message, where), content_of(message)});
  } catch (const json::exception&) {
    throw InputError(misshapen);
  }
  return messages;
}

std::vector<Message> load_messages(const std::filesystem::path& path) {
  const std::string name = path.string();
  const json document = lists::json_of(
      internal::parse_yaml(internal::read_text(path, internal::max_document_bytes), name));
  std::vector<Message> messages =
      study::messages_in(document.contains("messages") ? document["messages"] : document, name);
  if (messages.back().role == "assistant")
    throw InputError(name +
                     ": the last message is the assistant's, so there is nothing to reply to");
  return messages;
}

}  // namespace tauloop
