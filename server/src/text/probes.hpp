#pragma once

// Short requests of our own, by which we learn what an upstream does not say.

#include "recent_values.hpp"
#include "text/text_request.hpp"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tauloop::server {

/// A server may take part of a reply for a whole turn, and begin another, without saying so. So it
/// has to prove that it resumes. It writes a few words greedily, is given the first of them, and
/// must go on with the very next ones. Any thread may use this.
class Proofs {
 public:
  /// How the request's model goes on from the end of `kept`. Only a failure to reach it throws.
  Resumption find(const TextRequest& request, int choice, const Turn& kept);

 private:
  struct Proof {
    Resumption resumption;
    std::chrono::steady_clock::time_point made;
  };

  RecentValues<Proof, 256> known_;
};

/// What Ollama's template makes of the prompt, or nothing.
std::string rendered_prompt(const TextRequest& request);

/// How many tokens an attempt's prompt has, with its prefill. A stream that was dropped has not
/// told that.
std::optional<std::uint64_t> count_prompt(const TextRequest& request, Retry retry);

}  // namespace tauloop::server
