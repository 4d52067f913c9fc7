#include "dialect.hpp"

#include <span>
#include <utility>

namespace tauloop::server {
namespace {

using Channel = Delta::Channel;
using Deltas = std::vector<Delta>;
using Turns = std::optional<std::vector<Turn>>;

// Requests are nlohmann::json and replies are Json, which keeps the order of keys. So whatever
// reads both is a template.

template <class Value>
auto items_of(const Value& list) {
  return list.is_array() ? std::span(*list.template get_ptr<const typename Value::array_t*>())
                         : std::span<const Value>();
}

template <class Value>
std::string text_at(const Value& object, const char* key) {
  const Value& text = field_of(object, key);
  return text.is_string() ? text.template get<std::string>() : "";
}

int index_of(const Json& choice) {
  return field_of(choice, "index").is_number_unsigned() ? choice["index"].get<int>() : 0;
}

void add(Deltas& deltas, Channel channel, std::string text) {
  if (!text.empty()) deltas.push_back({channel, std::move(text)});
}

/// Content is a text, or a list of parts of which some have one.
template <class Value>
void add_content(Deltas& deltas, Channel channel, const Value& content) {
  if (content.is_string()) add(deltas, channel, content.template get<std::string>());
  for (const Value& part : items_of(content)) add(deltas, channel, text_at(part, "text"));
}

template <class Value>
void add_call(Deltas& deltas, const Value& call, const char* arguments) {
  add(deltas, Channel::call, text_at(call, "name"));
  const Value& given = field_of(call, arguments);
  add(deltas, Channel::arguments, given.is_object() ? given.dump() : text_at(call, arguments));
}

/// `role_of` and `read` take one message. What the model says in several in a row is one turn.
template <class RoleOf, class Read>
Turns turns_of(const nlohmann::json& messages, RoleOf role_of, Read read) {
  std::vector<Turn> turns;
  for (const nlohmann::json& message : items_of(messages)) {
    const std::string role = role_of(message);
    if (turns.empty() || role != "assistant" || turns.back().role != role) turns.push_back({role});
    for (const Delta& delta : read(message)) turns.back().add(delta);
  }
  return turns;
}

std::string own_role(const nlohmann::json& message) { return text_at(message, "role"); }

class Native final : public Dialect {
 public:
  Turns turns_in(const nlohmann::json& /*request*/) const override { return std::nullopt; }

  std::vector<Part> parts_in(Json& data) const override {
    Part part{index_of(data), {}, may_be_last(data) ? &data : nullptr};
    add(part.deltas, Channel::text, text_at(data, "content"));
    return {part};
  }

  /// The last event has only the fields that the request's `response_fields` asks for.
  bool may_be_last(const Json& data) const override {
    return field_of(data, "stop") != false && !data.contains("error");
  }

  void mark_cut(Event& event, const Part& /*part*/) const override {
    if (event.data.contains("stop_type")) event.data["stop_type"] = "limit";
  }
};

class Completions final : public Dialect {
 public:
  Turns turns_in(const nlohmann::json& request) const override {
    if (!request.contains("messages")) return std::nullopt;
    return turns_of(request["messages"], own_role, read<nlohmann::json>);
  }

  std::vector<Part> parts_in(Json& data) const override {
    std::vector<Part> parts;
    if (!field_of(data, "choices").is_array()) return parts;
    for (Json& choice : data["choices"]) {
      const bool ends = field_of(choice, "finish_reason").is_string();
      Part& part = parts.emplace_back(Part{
          index_of(choice), read(field_of(choice, choice.contains("delta") ? "delta" : "message")),
          ends ? &choice : nullptr});
      add(part.deltas, Channel::text, text_at(choice, "text"));
    }
    return parts;
  }

  /// The usage may follow the last choice, in an event that has none.
  bool may_be_last(const Json& data) const override {
    const Json& choices = field_of(data, "choices");
    return choices.is_array() && (choices.empty() || !text_at(choices[0], "finish_reason").empty());
  }

  void mark_cut(Event& /*event*/, const Part& part) const override {
    (*part.ending)["finish_reason"] = "length";
  }

 private:
  template <class Value>
  static Deltas read(const Value& message) {
    Deltas deltas;
    add(deltas, Channel::thinking, text_at(message, "reasoning_content"));
    add_content(deltas, Channel::text, field_of(message, "content"));
    for (const Value& call : items_of(field_of(message, "tool_calls")))
      add_call(deltas, field_of(call, "function"), "arguments");
    return deltas;
  }
};

class Messages final : public Dialect {
 public:
  Turns turns_in(const nlohmann::json& request) const override {
    return turns_of(field_of(request, "messages"), own_role, read<nlohmann::json>);
  }

  std::vector<Part> parts_in(Json& data) const override {
    const std::string type = text_at(data, "type");
    if (type == "message") return {{0, read(data), &data}};
    if (type == "message_delta" && field_of(data, "delta").is_object())
      return {{0, {}, &data["delta"]}};
    Deltas deltas;
    add(deltas, Channel::call, text_at(field_of(data, "content_block"), "name"));
    const Json& delta = field_of(data, "delta");
    add(deltas, Channel::thinking, text_at(delta, "thinking"));
    add(deltas, Channel::text, text_at(delta, "text"));
    add(deltas, Channel::arguments, text_at(delta, "partial_json"));
    return {{0, deltas}};
  }

  bool may_be_last(const Json& data) const override {
    return text_at(data, "type") == "message_stop";
  }

  void mark_cut(Event& /*event*/, const Part& part) const override {
    (*part.ending)["stop_reason"] = "max_tokens";
  }

  bool has_extra_params() const override { return true; }

 private:
  template <class Value>
  static Deltas read(const Value& message) {
    Deltas deltas;
    add_content(deltas, Channel::text, field_of(message, "content"));
    for (const Value& block : items_of(field_of(message, "content"))) {
      add(deltas, Channel::thinking, text_at(block, "thinking"));
      if (text_at(block, "type") == "tool_use") add_call(deltas, block, "input");
    }
    return deltas;
  }
};

class Responses final : public Dialect {
 public:
  Turns turns_in(const nlohmann::json& request) const override {
    const auto role_of = [](const nlohmann::json& item) {
      const std::string type = text_at(item, "type");
      return type == "function_call" || type == "reasoning" ? "assistant" : own_role(item);
    };
    return turns_of(field_of(request, "input"), role_of, read<nlohmann::json>);
  }

  std::vector<Part> parts_in(Json& data) const override {
    if (may_be_last(data)) return {{0, {}, &data["response"]}};
    Part part{0, {}, data.contains("output") ? &data : nullptr};
    for (const Json& item : items_of(field_of(data, "output"))) {
      for (const Delta& delta : read(item)) part.deltas.push_back(delta);
    }
    const std::string type = text_at(data, "type");
    if (type == "response.output_item.added")
      add(part.deltas, Channel::call, text_at(field_of(data, "item"), "name"));
    for (const auto& [name, channel] :
         {std::pair("response.reasoning_text.delta", Channel::thinking),
          {"response.output_text.delta", Channel::text},
          {"response.function_call_arguments.delta", Channel::arguments}}) {
      if (type == name) add(part.deltas, channel, text_at(data, "delta"));
    }
    return {part};
  }

  bool may_be_last(const Json& data) const override {
    const std::string type = text_at(data, "type");
    return (type == "response.completed" || type == "response.incomplete") &&
           field_of(data, "response").is_object();
  }

  void mark_cut(Event& event, const Part& part) const override {
    (*part.ending)["status"] = "incomplete";
    (*part.ending)["incomplete_details"] = {{"reason", "max_output_tokens"}};
    if (may_be_last(event.data)) event.data["type"] = event.name = "response.incomplete";
  }

  bool has_extra_params() const override { return true; }

 private:
  template <class Value>
  static Deltas read(const Value& item) {
    Deltas deltas;
    const std::string type = text_at(item, "type");
    add_content(deltas, type == "reasoning" ? Channel::thinking : Channel::text,
                field_of(item, "content"));
    if (type == "function_call") add_call(deltas, item, "arguments");
    return deltas;
  }
};

}  // namespace

std::string without_version(const std::string& path) {
  return path.starts_with("/v1/") ? path.substr(3) : path;
}

const Dialect* Dialect::of_route(const std::string& path) {
  static const Native native;
  static const Completions completions;
  static const Messages messages;
  static const Responses responses;
  const std::string route = without_version(path);
  if (path == "/v1/completions" || route == "/chat/completions") return &completions;
  if (route == "/completion" || route == "/completions" || route == "/infill") return &native;
  if (route == "/messages") return &messages;
  return route == "/responses" ? &responses : nullptr;
}

}  // namespace tauloop::server
