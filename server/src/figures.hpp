#pragma once

// What a reply's `tauloop` object says, and what /metrics adds up.

#include "draft.hpp"
#include "http/message.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

namespace tauloop::server {

/// Of one choice, or of several together.
struct Figures {
  std::uint64_t tokens = 0;         ///< Those that were kept.
  std::optional<double> bits = {};  ///< Their surprise, if we have seen the logits.
  bool suspected = false;
  bool looped = false;
  std::uint64_t rewinds = 0;
  std::uint64_t discarded_tokens = 0;
  int repeated_turns = 0;

  void add(const Draft& draft);
  Json json() const;
};

/// Counts choices since the server started. Any thread may use it.
class Metrics {
 public:
  void count(const Draft& draft, int repeated_turns);

  /// In Prometheus's text format.
  std::string text() const;

 private:
  std::array<std::atomic<std::uint64_t>, 7> counts_ = {};
};

}  // namespace tauloop::server
