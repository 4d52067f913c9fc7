#pragma once

#include "message.hpp"
#include "protocol.hpp"
#include "socket.hpp"

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::server {

/// What the plug-in reported of one token. A figure that it does not have is NaN.
struct ReportedStep {
  double surprise_bits;
  double mu;
  double tau;
  double temperature;
  bool suspected;
  bool looping;
  std::string bytes;
};

/// One choice for one prompt. It has texts only if the job asked for them.
struct ReportedSequence {
  std::uint32_t choice = 0;
  std::string prompt_end;
  std::vector<ReportedStep> steps;
};

/// The proxy's side of one request's exchange with the plug-in, which protocol.hpp describes.
/// The request's thread and the inspector's may use it at once.
class Generation {
 public:
  using Sequences = std::map<std::uint64_t, ReportedSequence>;

  /// Writes the job where the plug-in will look for it.
  Generation(std::filesystem::path folder, const SamplingJob& job);
  ~Generation();

  std::int32_t handle() const { return handle_; }

  /// Throws RequestError if the sampler has failed.
  void check();

  /// What has been reported so far. It is empty if llama-server did not use our sampler.
  Sequences sequences();

  /// Reads the last events, and removes the files.
  void finish();
  bool is_finished();

 private:
  void read_new_events();
  void take_event(const nlohmann::json& event);

  std::filesystem::path folder_;
  std::int32_t handle_ = 0;
  std::mutex mutex_;
  Descriptor events_;  ///< Closed once it is finished.
  std::string unread_;
  Sequences sequences_;
  std::optional<RequestError> error_;
};

/// `tokens`, `cross_entropy_bits`, `suspected` and `looped`, over these sequences together.
Json figures_of(const std::vector<const ReportedSequence*>& sequences);

}  // namespace tauloop::server
