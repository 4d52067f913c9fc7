#include "reply.hpp"

#include <algorithm>
#include <utility>

namespace tauloop::server {
namespace {

using Clock = std::chrono::steady_clock;

/// Clients and reverse proxies give up on a silent stream, some after ten seconds.
constexpr std::chrono::seconds longest_silence(2);

bool has_type(const Upstream& upstream, std::string_view type) {
  return upstream.head().status == 200 &&
         upstream.head().headers.get("content-type").starts_with(type);
}

/// Calls `edit` with a whole reply. The native route answers several prompts or choices with a list
/// of replies, and it is then called with each.
template <class Edit>
void edit_whole(Response& response, Edit edit) {
  Json body = Json::parse(response.body, nullptr, false);
  if (!body.is_structured()) return;
  if (body.is_object()) edit(body);
  for (auto each = body.begin(); body.is_array() && each != body.end(); ++each) {
    if (each->is_object()) edit(*each);
  }
  response.body = internal::dumped(body);
}

Json not_used(const std::string& reason) { return {{"used", false}, {"reason", reason}}; }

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

Reply::Reply(Context context)
    : context_(context), dialect_(context.completion.dialect()), guard_(context.settings.guard()) {}

Reply::~Reply() {
  context_.generation.finish();
  for (const Draft& draft : context_.generation.drafts())
    context_.metrics.count(draft, repeated_turns_of(draft));
}

void Reply::write() {
  for (;; ++attempts_) {
    try {
      return attempt();
    } catch (const Again&) {
      // Unwinding has hung up on llama-server.
    }
  }
}

void Reply::attempt() {
  const Request request = context_.completion.with_handle(context_.generation.begin_attempt());
  for (auto& [number, choice] : choices_) {
    choice.outbox.begin_attempt();
    choice.has_ended = false;
  }
  Upstream upstream = context_.backend.send(request, [this] {
    context_.client.require_presence();
    keep_watch();
  });
  // Older builds send the head with the first token, so an early failure still gets its status.
  keep_watch();
  if (has_type(upstream, "text/event-stream")) return take_stream(upstream);
  if (last_sent_)
    throw RequestError(502,
                       "llama-server refused to go on after a rewind: " + upstream.read_all().body);
  if (has_type(upstream, "application/json")) return take_whole(upstream.read_all());
  relay(upstream, context_.client);
}

/// A sequence that has rewound ends by itself. In a whole reply the others may first finish, so
/// that several rewinds need only one more attempt.
void Reply::keep_watch() {
  Generation& generation = context_.generation;
  generation.catch_up();
  if (generation.has_rewound() && (context_.completion.is_stream() || generation.is_stuck()))
    throw Again();
  const bool is_held_up = attempts_ > 0 || std::ranges::any_of(choices_, [](const auto& each) {
                            return each.second.outbox.front() != nullptr;
                          });
  if (last_sent_ && is_held_up && Clock::now() - *last_sent_ > longest_silence) send(sign_of_life);
}

void Reply::take_whole(Response response) {
  context_.generation.catch_up();
  if (context_.generation.has_rewound()) throw Again();
  bool is_final = true;
  edit_whole(response, [&](Json& data) {
    Event whole{.data = std::move(data)};
    for (const Part& part : dialect_.parts_in(whole.data)) {
      Turn turn;
      for (const Delta& delta : part.deltas) turn.add(delta);
      if (part.ending != nullptr && !end_choice(whole, part, turn)) is_final = false;
    }
    data = std::move(whole.data);
    add_figures(data);
  });
  if (!is_final) throw Again();
  response.body = with_asked_name(std::move(response.body));
  context_.client.send(response);
}

void Reply::take_stream(Upstream& upstream) {
  if (!last_sent_) {
    context_.client.begin_stream(upstream.head());
    last_sent_ = Clock::now();
  }
  EventReader reader;
  for (std::string part = upstream.read_part(); !part.empty(); part = upstream.read_part()) {
    keep_watch();
    reader.add(part);
    while (std::optional<Event> event = reader.next()) take_event(*std::move(event));
    send_settled();
  }
  send_all();
  context_.client.end_stream();
}

void Reply::take_event(Event event) {
  const bool is_done = event.data.is_null() && event.raw.starts_with("data: [DONE]");
  if (is_done || event.data.contains("error") || event.name == "error") {
    send_all();
    return send(event.text());
  }
  // These say nothing of the text, and a later attempt may have more or fewer of them.
  if (event.data.is_null() || event.data.contains("prompt_progress")) {
    if (attempts_ > 0) return;
    send_settled();
    return send(event.text());
  }
  // All choices share the id, and one that has sent nothing yet cannot know it.
  if (id_.is_null()) id_ = field_of(event.data, "id");
  if (event.data.contains("id") && std::exchange(event.data["id"], id_) != id_) event.raw.clear();

  const std::vector<Part> parts = dialect_.parts_in(event.data);
  const Part part = parts.empty() ? Part{last_choice_} : parts.front();
  last_choice_ = part.choice;
  Choice& choice = choices_[part.choice];
  if (part.ending != nullptr) {
    Turn turn = choice.outbox.turn();
    for (const Delta& delta : part.deltas) turn.add(delta);
    if (!end_choice(event, part, turn)) throw Again();
    event.raw.clear();
  }
  choice.outbox.add({std::move(event), part.deltas, context_.generation.time()});
}

/// Returns false if the choice repeats earlier turns, and is to be written again.
bool Reply::end_choice(Event& event, const Part& part, const Turn& turn) {
  Generation& generation = context_.generation;
  const Repeat repeat = context_.completion.conversation().repeat_in(turn);
  Choice& choice = choices_[part.choice];
  if (guard_.turns > 0 && repeat.turns + 1 >= guard_.turns && !choice.is_final &&
      generation.take_back_repeat(part.choice, turn, repeat, guard_.steers()))
    return false;
  choice.has_ended = choice.is_final = true;
  choice.repeated_turns = repeat.turns;
  if (generation.ends_in_loop(part.choice, turn.text)) dialect_.mark_cut(event, part);
  return true;
}

bool Reply::may_send(int number, const Choice& choice) const {
  const Outbox::Held* next = choice.outbox.front();
  if (next == nullptr || choice.has_ended) return next != nullptr;
  // Thinking is no part of a repeat, and so need not wait to see whether this is one.
  const bool says_something = std::ranges::any_of(
      next->deltas, [](const Delta& delta) { return delta.channel != Delta::Channel::thinking; });
  if (guard_.turns > 0 && says_something &&
      context_.completion.conversation().may_repeat(choice.outbox.turn(), guard_.turns - 1))
    return false;
  return context_.generation.is_settled(number, next->time);
}

void Reply::send_settled() {
  std::string events;
  for (auto& [number, choice] : choices_) {
    while (may_send(number, choice)) {
      Event event = choice.outbox.pop();
      if (dialect_.may_be_last(event.data)) {
        add_figures(event.data);
        event.raw.clear();
      }
      events += with_asked_name(event.text());
    }
  }
  if (!events.empty()) send(events);
}

void Reply::send_all() {
  for (auto& [number, choice] : choices_) choice.has_ended = true;
  send_settled();
}

void Reply::send(std::string_view events) {
  context_.client.send_part(events);
  last_sent_ = Clock::now();
}

int Reply::repeated_turns_of(const Draft& draft) const {
  const auto choice = choices_.find(static_cast<int>(draft.start().choice));
  return choice != choices_.end() ? choice->second.repeated_turns : 0;
}

void Reply::add_figures(Json& data) const {
  const Settings& settings = context_.settings;
  if (field_of(data, "generation_settings").is_object())
    restore_settings(data["generation_settings"], settings, context_.completion.fields(),
                     context_.model);
  Json& summary = data["tauloop"];
  if (!context_.generation.is_used()) {
    summary = not_used(
        "llama-server did not let this route choose its sampler; check its --mirostat and "
        "--samplers flags");
    return;
  }
  Figures all;
  std::map<std::uint32_t, Figures> by_choice;
  for (const Draft& draft : context_.generation.drafts()) {
    for (Figures* figures : {&all, &by_choice[draft.start().choice]}) {
      figures->add(draft);
      figures->repeated_turns = std::max(figures->repeated_turns, repeated_turns_of(draft));
    }
  }
  summary = {{"used", true}};
  summary.update(all.json());
  summary.update(settings.summary());
  // With several prompts, two sequences have one choice number, and we cannot tell whose they are.
  if (by_choice.size() < 2 || by_choice.size() != context_.generation.drafts().size()) return;
  for (const auto& [number, figures] : by_choice) summary["choices"].push_back(figures.json());
}

/// A reply names the model that was asked for, with its preset. Quotes within a JSON string are
/// escaped, so generated text cannot match.
std::string Reply::with_asked_name(std::string text) const {
  if (context_.settings.source != "model") return text;
  const std::string own = R"("model":)" + internal::dumped(context_.model.name);
  const std::size_t at = text.find(own);
  if (at == text.npos) return text;
  return text.replace(at, own.size(), R"("model":)" + context_.completion.fields()["model"].dump());
}

void relay_unsampled(Upstream& upstream, Client& client, const Dialect* dialect,
                     const std::string& reason) {
  client.add_headers({{"x-tauloop", "not used"}});
  if (has_type(upstream, "application/json")) {
    Response response = upstream.read_all();
    edit_whole(response, [&](Json& data) { data["tauloop"] = not_used(reason); });
    return client.send(response);
  }
  if (dialect == nullptr || !has_type(upstream, "text/event-stream"))
    return relay(upstream, client);
  client.begin_stream(upstream.head());
  EventReader reader;
  for (std::string part = upstream.read_part(); !part.empty(); part = upstream.read_part()) {
    reader.add(part);
    while (std::optional<Event> event = reader.next()) {
      if (event->data.is_object() && dialect->may_be_last(event->data)) {
        event->data["tauloop"] = not_used(reason);
        event->raw.clear();
      }
      client.send_part(event->text());
    }
  }
  client.end_stream();
}

}  // namespace tauloop::server
