#pragma once

#include "descriptor.hpp"
#include "draft.hpp"
#include "message.hpp"
#include "protocol.hpp"

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::server {

/// The proxy's side of one request's exchange with the plug-in, which protocol.hpp describes. It
/// belongs to the request's thread, but any other may call `copy_drafts` and `is_finished`.
class Generation {
 public:
  Generation(std::filesystem::path folder, SamplingJob job)
      : folder_(std::move(folder)), job_(std::move(job)) {}
  ~Generation();

  /// Ends any earlier attempt, and writes the job where the plug-in will look for it. Returns the
  /// handle to send.
  std::int32_t begin_attempt();

  /// Reads what the plug-in has reported. Throws RequestError if the sampler has failed.
  void catch_up();

  /// Removes the files.
  void finish();
  bool is_finished();

  /// Whether llama-server has used our sampler at all.
  bool is_used() const { return is_used_; }

  /// Whether the attempt has taken something back, so that its reply is of no use.
  bool has_rewound() const;

  /// Whether a grammar keeps a sequence from ending after its rewind.
  bool is_stuck() const { return is_stuck_; }

  /// How many steps have been reported. An event that has come by now is of none later.
  std::uint64_t time() const { return time_; }

  // A choice's number here is its index in the reply. That tells its sequence only if there is one
  // prompt, so these two look at the sequences of all prompts.
  bool is_settled(int choice, std::uint64_t time) const;
  bool ends_in_loop(int choice, const std::string& text) const;

  /// As Draft's, for a request with one prompt.
  bool take_back_repeat(int choice, const Turn& reply, const Repeat& repeat, bool may_steer);

  const std::vector<Draft>& drafts() const { return drafts_; }
  std::vector<Draft> copy_drafts();

 private:
  bool is_for(const Draft& draft, int choice) const {
    return draft.start().choice == static_cast<std::uint32_t>(choice) % job_.choices;
  }
  void read_events();
  void take_event(const nlohmann::json& event);
  void remove_files();

  std::filesystem::path folder_;
  SamplingJob job_;
  std::int32_t handle_ = 0;
  Descriptor events_;
  std::string unread_;
  std::optional<RequestError> error_;
  std::uint64_t time_ = 0;
  bool is_used_ = false;
  bool is_stuck_ = false;

  std::mutex mutex_;  ///< Is held to change these two, and by other threads to read them.
  std::vector<Draft> drafts_;
  bool is_finished_ = false;
};

}  // namespace tauloop::server
