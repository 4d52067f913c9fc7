#pragma once

#include "dialect.hpp"

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::server {

/// One choice's events on their way to the client, over all the attempts at a request.
///
/// A later attempt writes the same tokens again, and so gives the same events with other ids. Those
/// that were sent are dropped, and the rest get the ids that the client knows.
class Outbox {
 public:
  struct Held {
    Event event;
    std::vector<Delta> deltas;
    std::uint64_t time;  ///< As Generation::time, when it came.
  };

  /// Forgets what has not been sent, since it will come again if it is kept.
  void begin_attempt();

  /// Throws RequestError if the attempt differs from what has been sent.
  void add(Held held);

  /// The oldest event that has not been sent, or null.
  const Held* front() const { return held_.empty() ? nullptr : &held_.front(); }

  /// Takes it out, to be sent.
  Event pop();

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
