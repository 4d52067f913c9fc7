#pragma once

#include "model_vocabulary.hpp"
#include "protocol.hpp"

#include <tauloop/core/pipeline.hpp>

#include <cstdio>
#include <map>
#include <memory>
#include <span>
#include <string>

namespace tauloop::server {

/// The plug-in's side of one attempt at a request, which all its sequences share. It never throws.
class OpenRequest {
 public:
  /// Reads the job when its first sequence asks.
  static std::shared_ptr<OpenRequest> of(std::int32_t handle, const ModelVocabulary& vocabulary);

  const SamplingJob& job() const { return job_; }
  const Pipeline& pipeline() const { return pipeline_; }

  /// Why the job cannot be run, or nothing.
  const std::string& error() const { return error_; }

  /// Whether a report was lost, or the proxy has removed the files: its client has gone, or it has
  /// begun another attempt.
  bool is_abandoned() const;

  /// For a sequence whose chain is being built: see StartReport::index.
  std::uint64_t next_index(std::uint32_t choice);

  /// A new sequence's name. Prompts with the same tokens and stream are told apart by the order in
  /// which they start.
  std::string name_for(std::span<const Token> prompt, std::uint64_t stream);

  void report(const nlohmann::json& event);

 private:
  OpenRequest(std::int32_t handle, const ModelVocabulary& vocabulary);

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> events_{nullptr, std::fclose};
  SamplingJob job_;
  Pipeline pipeline_;
  std::string error_;
  std::map<std::uint32_t, std::uint64_t> prompts_begun_;  ///< By choice.
  std::map<std::string, int> times_named_;
  bool has_lost_a_report_ = false;
};

}  // namespace tauloop::server
