#pragma once

#include "backends/backend.hpp"
#include "completion.hpp"
#include "descriptor.hpp"
#include "draft.hpp"
#include "protocol.hpp"
#include "settings.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace tauloop::server {

/// The proxy's side of one request's exchange with the plug-in, which protocol.hpp describes.
class Generation {
 public:
  /// It writes what the plug-in reports into `drafts`. Those and `completion` must outlive it.
  Generation(const Completion& completion, const Settings& settings, const Model& model,
             Drafts& drafts, bool is_inspected);
  Generation(const Generation&) = delete;
  ~Generation();

  /// Ends any earlier attempt, and writes the job where the plug-in will look for it. Returns the
  /// request, with the fields that make llama-server use that job.
  Request begin_attempt();

  /// The client's own values of those fields.
  const Json& replaced_settings() const { return replaced_; }

  /// Makes llama-server's list of slots show those too.
  static void restore_settings(Json& slots);

  /// Reads what the plug-in has reported. Throws RequestError if the sampler has failed.
  void catch_up();

  /// Throws RequestError if the plug-in could not write a report.
  void require_all_reports() const;

  /// Whether llama-server has used our sampler at all.
  bool is_used() const { return is_used_; }

  /// Whether the attempt has taken something back, so that its reply is of no use.
  bool has_rewound() const;

  /// Whether a grammar keeps a sequence from ending after its rewind.
  bool is_stuck() const { return is_stuck_; }

  /// How many steps have been reported. An event that has come by now is of none later.
  std::uint64_t time() const { return time_; }

  /// The request's: a text, a list of them or null.
  const nlohmann::json& stop_texts() const;

 private:
  void write_job();
  void read_reports();
  void take_report(const nlohmann::json& report);
  void remove_files();

  const Completion& completion_;
  std::filesystem::path folder_;
  Drafts& drafts_;
  SamplingJob job_;
  Json replaced_;
  std::int32_t handle_ = 0;
  Descriptor reports_;
  std::string unread_;
  std::optional<RequestError> error_;
  std::uint64_t time_ = 0;
  bool is_used_ = false;
  bool is_stuck_ = false;
};

}  // namespace tauloop::server
