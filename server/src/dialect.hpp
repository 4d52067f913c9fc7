#pragma once

// The four forms in which llama-server takes requests and gives replies: its own, OpenAI's
// completions, Anthropic's messages and OpenAI's responses.

#include "conversation.hpp"
#include "events.hpp"

#include <optional>
#include <string>
#include <vector>

namespace tauloop::server {

/// What an event of a stream, or a whole reply, says of one choice.
struct Part {
  int choice = 0;  ///< With several prompts, their choices are counted on through.
  std::vector<Delta> deltas = {};
  Json* ending = nullptr;  ///< Where the event says why the choice has ended, if it does.
};

/// Nothing here throws for JSON of another shape. It then finds less in it.
class Dialect {
 public:
  /// Null unless a POST to this path generates text.
  static const Dialect* of_route(const std::string& path);

  /// A request's messages, if it is a chat.
  virtual std::optional<std::vector<Turn>> turns_in(const nlohmann::json& request) const = 0;

  /// `data` is an event's, or a whole reply. An event with no parts belongs with the one before it.
  virtual std::vector<Part> parts_in(Json& data) const = 0;

  /// Whether the stream may end with this event. Waiting to see would hold up every token.
  virtual bool may_be_last(const Json& data) const = 0;

  /// Makes an event say that this part's choice was cut short, as by the length limit.
  virtual void mark_cut(Event& event, const Part& part) const = 0;

  /// Whether newer builds take llama.cpp's own fields from the request's `extra_params`.
  virtual bool has_extra_params() const { return false; }

 protected:
  ~Dialect() = default;
};

/// llama-server has most routes both with and without /v1.
std::string without_version(const std::string& path);

}  // namespace tauloop::server
