#pragma once

// llama-server's chat page names each stream with the header X-Conversation-Id. The reply then goes
// on if the page drops it, as on a change of tab, and can be read again from any byte. Those bytes
// are ours and not llama-server's, so we keep them, for as long as it would.

#include "http/client.hpp"
#include "http/events.hpp"
#include "http/message.hpp"

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace tauloop::server {

/// Any thread may use it.
class KeptStream {
 public:
  void add(std::string_view bytes);
  void finish();
  void cancel();
  bool is_cancelled();
  bool has_expired();
  Json description(const std::string& id);

  /// Sends the bytes from this one on, until the stream ends.
  void replay(std::size_t from, Client& client);

 private:
  using Clock = std::chrono::system_clock;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string bytes_;
  std::size_t dropped_ = 0;  ///< How many came before those.
  Clock::time_point started_ = Clock::now();
  std::optional<Clock::time_point> finished_;
  bool is_cancelled_ = false;
};

/// Any thread may use it. A stream is found only with the key that it was asked for with.
class KeptStreams {
 public:
  /// Takes the header off the request. Gives null if it had none.
  std::shared_ptr<KeptStream> begin(Request& request);

  /// Answers a request to read, stop or look up a stream, if it is one of ours.
  bool answer(const Request& request, Client& client);

  void forget_expired();

 private:
  using Key = std::pair<std::string, std::string>;  ///< The client's key, and the id.

  bool look_up(const Request& request, Client& client);

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<KeptStream>> streams_;
};

/// Where a reply goes: to its client and, if its stream is kept, there too. Then it outlives the
/// client's connection.
class Recipient {
 public:
  Recipient(Client& client, std::shared_ptr<KeptStream> kept)
      : client_(client), kept_(std::move(kept)) {}
  Recipient(const Recipient&) = delete;
  ~Recipient();

  /// For a response that is no stream.
  Client& client() { return client_; }

  // These throw ClientGone if nobody is left who could read the reply.
  void begin_stream(const Response& head);
  void send_part(std::string_view bytes);
  void end_stream();
  void require_presence();

  /// Ends the kept stream with an error. The client gets that as it gets any other.
  void keep_error(const RequestError& error);

 private:
  template <class Call>
  void tell_client(Call call);

  Client& client_;
  std::shared_ptr<KeptStream> kept_;
  bool is_gone_ = false;
};

}  // namespace tauloop::server
