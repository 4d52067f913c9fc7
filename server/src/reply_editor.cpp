#include "reply_editor.hpp"

#include <algorithm>

namespace tauloop::server {
namespace {

/// How a reply is to be changed. Only `finish` is needed.
struct Edits {
  /// Changes a whole reply, or an event that may be its stream's last.
  std::function<void(Json&)> finish;

  /// Is called before anything is passed on, and may throw.
  std::function<void()> check = [] {};

  /// Replaced once in each event, without the cost of parsing it.
  std::string old_text = {};
  std::string new_text = {};
};

/// Waiting to see whether another event follows would hold up every token. So each event that ends
/// a choice, in any of the server's four formats, gets the figures so far, and the last has them
/// all. Quotes within a JSON string are escaped, so generated text cannot match these.
bool may_be_last(std::string_view event) {
  constexpr std::string_view marks[] = {R"("finish_reason":")",
                                        R"("choices":[])",
                                        R"("stop":true)",
                                        R"("type":"message_stop")",
                                        R"("type":"response.completed")",
                                        R"("type":"response.incomplete")",
                                        R"("type":"transcript.text.done")"};
  return std::ranges::any_of(marks,
                             [&](std::string_view mark) { return event.find(mark) != event.npos; });
}

/// The native route answers several prompts or choices with a list of replies.
std::string finished(const std::string& text, const Edits& edits) {
  Json reply = Json::parse(text, nullptr, false);
  if (!reply.is_structured()) return text;
  if (reply.is_object()) edits.finish(reply);
  for (auto each = reply.begin(); reply.is_array() && each != reply.end(); ++each) {
    if (each->is_object()) edits.finish(*each);
  }
  return internal::dumped(reply);
}

std::string replaced(std::string text, const Edits& edits) {
  const std::size_t at = edits.old_text.empty() ? text.npos : text.find(edits.old_text);
  return at == text.npos ? text : text.replace(at, edits.old_text.size(), edits.new_text);
}

/// `event` is one server-sent event, without the blank line that ends it.
std::string edited_event(const std::string& event, const Edits& edits) {
  const std::size_t data = event.find("data: {");
  if (data == event.npos || !may_be_last(event)) return replaced(event, edits);
  const std::size_t start = event.find('{', data);
  return replaced(event.substr(0, start) + finished(event.substr(start), edits), edits);
}

void relay_edited(Upstream& upstream, Client& client, const Edits& edits) {
  // llama-server sends the head with the first token, so an early failure still gets its status.
  edits.check();
  const std::string type = upstream.head().headers.get("content-type");
  if (upstream.head().status != 200) return relay(upstream, client);
  if (type.starts_with("application/json")) {
    Response response = upstream.read_all();
    response.body = replaced(finished(response.body, edits), edits);
    return client.send(response);
  }
  if (!type.starts_with("text/event-stream")) return relay(upstream, client);

  client.begin_stream(upstream.head());
  std::string pending;
  for (std::string part = upstream.read_part(); !part.empty(); part = upstream.read_part()) {
    edits.check();
    pending += part;
    std::string ready;
    std::size_t start = 0;
    for (std::size_t end; (end = pending.find("\n\n", start)) != pending.npos; start = end + 2)
      ready += edited_event(pending.substr(start, end - start), edits) + "\n\n";
    pending.erase(0, start);
    client.send_part(ready);
  }
  client.send_part(pending);
  client.end_stream();
}

Json not_used(const std::string& reason) { return {{"used", false}, {"reason", reason}}; }

Json summary_of(const Generation::Sequences& sequences, const Settings& settings) {
  if (sequences.empty())
    return not_used(
        "llama-server did not let this route choose its sampler; check its --mirostat and "
        "--samplers flags");
  std::vector<const ReportedSequence*> all;
  for (const auto& [number, sequence] : sequences) all.push_back(&sequence);
  Json summary{{"used", true}};
  summary.update(figures_of(all));
  summary["seed"] = settings.seed;
  summary["settings_from"] = settings.source;
  summary["preset"] = settings.preset.empty() ? Json() : Json(settings.preset);
  summary["set_aside"] = settings.set_aside;
  summary["warnings"] = settings.config.warnings();
  for (const std::string& loss : settings.not_honoured)
    summary["warnings"].push_back("not honoured: " + loss);

  // With several prompts, two sequences have one choice number, and we cannot tell whose they are.
  std::ranges::sort(all, {}, &ReportedSequence::choice);
  if (all.size() > 1 &&
      std::ranges::adjacent_find(all, {}, &ReportedSequence::choice) == all.end()) {
    for (const ReportedSequence* sequence : all)
      summary["choices"].push_back(figures_of({sequence}));
  }
  return summary;
}

/// The native route repeats the settings that it got, and some of those were the proxy's.
void restore_settings(Json& shown, const Settings& settings, const nlohmann::json& request,
                      const ModelFacts& model) {
  for (const char* name : {"top_k", "samplers", "mirostat"}) {
    const nlohmann::json& given = field_of(request, name);
    shown[name] = given.is_null() ? field_of(model.defaults, name) : given;
  }
  shown["seed"] = settings.seed;
}

}  // namespace

void relay(Upstream& upstream, Client& client) {
  if (!upstream.is_stream()) return client.send(upstream.read_all());
  client.begin_stream(upstream.head());
  for (std::string part = upstream.read_part(); !part.empty(); part = upstream.read_part())
    client.send_part(part);
  client.end_stream();
}

void relay_unsampled(Upstream& upstream, Client& client, const std::string& reason) {
  client.add_headers({{"x-tauloop", "not used"}});
  relay_edited(upstream, client, {[&](Json& reply) { reply["tauloop"] = not_used(reason); }});
}

void relay_sampled(Upstream& upstream, Client& client, Generation& generation,
                   const Settings& settings, const nlohmann::json& request,
                   const ModelFacts& model) {
  Edits edits{
      .finish =
          [&](Json& reply) {
            if (reply.contains("generation_settings") && reply["generation_settings"].is_object())
              restore_settings(reply["generation_settings"], settings, request, model);
            reply["tauloop"] = summary_of(generation.sequences(), settings);
          },
      .check = [&] { generation.check(); }};
  if (settings.source == "model") {  // A reply names the model that was asked for.
    edits.old_text = R"("model":)" + internal::dumped(model.name);
    edits.new_text = R"("model":)" + field_of(request, "model").dump();
  }
  relay_edited(upstream, client, edits);
}

}  // namespace tauloop::server
