#pragma once

#include "http/client.hpp"
#include "http/message.hpp"
#include "http/upstream.hpp"

#include <cstdint>
#include <filesystem>
#include <string>

namespace tauloop::server {

/// Each has fields of its own, which another server might refuse.
enum class Engine : std::uint8_t { unknown, llama_cpp, ollama, vllm };

/// The model that a request is for.
struct Model {
  std::string name;
  std::string preset = {};  ///< The one that the request's name for it chose, if any.

  /// Where the plug-in looks for its jobs. Without one, the server samples and we read its text.
  std::filesystem::path folder = {};

  /// With the plug-in: the sampling settings for a request that has none.
  nlohmann::json defaults = {};

  bool is_hooked() const { return !folder.empty(); }
};

/// The server behind the proxy: a llama-server that we run, or any server at a URL.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  struct Started {
    std::string headline;
    std::string details;      ///< Indented lines.
    bool has_logits = false;  ///< As far as is known.
  };

  /// Waits until it can take requests, on a thread of its own.
  virtual Started start(const Meanwhile& meanwhile) = 0;

  /// The main thread calls this several times a second. It throws Error if serving must end.
  virtual void watch(bool /*has_started*/) {}

  /// Makes the requests that wait for it end.
  virtual void stop() {}

  // Any thread may call the rest. A failure throws RequestError.

  virtual Upstream send(Request request, Meanwhile meanwhile) = 0;

  /// `name` is what the request calls it.
  virtual Model find_model(const std::string& name, const Request& request,
                           const Meanwhile& meanwhile) = 0;

  /// It may have to ask the server, and does so with the request's key.
  virtual Engine engine(const Request& request, const Meanwhile& meanwhile) = 0;

  /// Answers a request for a route on which tauloop does nothing.
  virtual void pass_on(Request request, Client& client) = 0;

  /// Answers a request that lacks the key, if anyone may make it. Returns whether it did.
  virtual bool answer_public(const Request& request, Client& client) = 0;
};

/// Ends a wait if the client has gone.
inline Meanwhile while_present(Client& client) {
  return [&client] { client.require_presence(); };
}

}  // namespace tauloop::server
