#pragma once

#include "completion.hpp"
#include "figures.hpp"
#include "generation.hpp"
#include "http.hpp"
#include "llama_server.hpp"
#include "outbox.hpp"

#include <chrono>
#include <map>

namespace tauloop::server {

/// The answer to one request for text, streamed or whole. It asks llama-server again after each
/// rewind, holds events back while one could still touch them, and adds the figures.
class Reply {
 public:
  /// All of these must outlive it.
  struct Context {
    const Completion& completion;
    const Settings& settings;
    const ModelFacts& model;
    const LlamaServer& backend;
    Generation& generation;
    Client& client;
    Metrics& metrics;
  };

  explicit Reply(Context context);
  Reply(const Reply&) = delete;

  /// Finishes the generation and counts it, however the request has ended.
  ~Reply();

  /// Throws RequestError if the sampler or llama-server fails.
  void write();

 private:
  /// Ends an attempt that has taken something back.
  struct Again {};

  struct Choice {
    Outbox outbox;
    bool has_ended = false;  ///< In this attempt.
    bool is_final = false;   ///< In any, so it is only written again as it was.
    int repeated_turns = 0;
  };

  void attempt();
  void keep_watch();
  void take_whole(Response response);
  void take_stream(Upstream& upstream);
  void take_event(Event event);
  bool end_choice(Event& event, const Part& part, const Turn& turn);
  bool may_send(int number, const Choice& choice) const;
  void send_settled();
  void send_all();
  void send(std::string_view events);
  void add_figures(Json& data) const;
  std::string with_asked_name(std::string text) const;
  int repeated_turns_of(const Draft& draft) const;

  Context context_;
  const Dialect& dialect_;
  LoopGuardOptions guard_;
  std::map<int, Choice> choices_;
  int last_choice_ = 0;  ///< The one that the last event was of.
  int attempts_ = 0;
  Json id_;  ///< The stream's, as its first event had it.
  std::optional<std::chrono::steady_clock::time_point> last_sent_;  ///< Once a stream has begun.
};

/// Passes on a response that llama.cpp's own sampler wrote, and says so in it.
void relay_unsampled(Upstream& upstream, Client& client, const Dialect* dialect,
                     const std::string& reason);

}  // namespace tauloop::server
