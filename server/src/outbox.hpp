#pragma once

#include "dialect.hpp"

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::server {

/// One choice's events on their way to the client, over all the attempts at a request.
///
/// With the plug-in, a later attempt writes the same tokens again, and so gives the same events
/// with other ids. Those that were sent are dropped, and the rest get the ids that the client
/// knows. An upstream's later attempt goes on from what is kept, and so its events are just added.
class Outbox {
 public:
  struct Held {
    Event event;
    std::vector<Delta> deltas;
    std::uint64_t time;  ///< As Draft::Step::time, when it came.
  };

  /// Forgets what has not been sent, since it will come again if it is kept.
  void begin_replay();

  /// Takes this many bytes of text off the end of what has not been sent. `shorten` takes as many
  /// off an event's end, and returns the deltas that are left.
  void take_back(std::size_t bytes,
                 const std::function<std::vector<Delta>(Json&, std::size_t)>& shorten);

  /// Throws RequestError if the attempt differs from what has been sent.
  void add(Held held);

  /// The oldest event that has not been sent, or null.
  const Held* front() const { return held_.empty() ? nullptr : &held_.front(); }

  /// Takes it out, to be sent.
  Event pop();

  bool has_sent_text() const { return sent_ != Turn{}; }

  /// All that this attempt has said.
  const Turn& turn() const { return turn_; }

 private:
  std::deque<Held> held_;
  Turn turn_;
  std::size_t events_ = 0;  ///< Of this attempt.

  Turn sent_;
  std::size_t sent_events_ = 0;
  std::vector<std::string> sent_ids_;  ///< Each once, in the order in which they first came.
  std::vector<std::string> new_ids_;   ///< The same of this attempt.
};

}  // namespace tauloop::server
