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

  /// What llama-server has built a sequence's sampler chain with.
  struct Chain {
    std::uint32_t seed = 0;
    std::uint64_t earlier = 0;  ///< How many chains had that seed before.
  };

  /// See SamplingJob::choices. Any other seed counts as 0.
  Chain add_chain(std::uint32_t seed);

  /// Numbers and names a sequence that is about to take its first step.
  StartReport start(Chain chain, std::span<const Token> prompt);

  void report(const nlohmann::json& event);

 private:
  OpenRequest(std::int32_t handle, const ModelVocabulary& vocabulary);

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> events_{nullptr, std::fclose};
  SamplingJob job_;
  Pipeline pipeline_;
  std::string error_;
  std::map<std::uint32_t, std::uint64_t> chains_;  ///< By seed.
  std::map<std::string, std::uint64_t> copies_;    ///< By prompt and choice.
  bool has_lost_a_report_ = false;
};

}  // namespace tauloop::server
