#pragma once

#include "llama_abi.hpp"
#include "pooled_sampler.hpp"
#include "protocol.hpp"

#include <tauloop/core/pipeline.hpp>
#include <tauloop/llama_cpp/llama_sampler.hpp>

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

namespace tauloop::server {

/// Samples one sequence of one request inside llama-server, and tells the proxy of each step.
///
/// An exception would abort the server. So a failure, such as a config that names a token which
/// the model lacks, is reported to the proxy, and the sequence ends as soon as it can.
class RequestSampler {
 public:
  RequestSampler(std::int32_t handle, const llama_vocab* vocabulary);

  /// Makes the biases of llama.cpp's logit-bias sampler the first stage of ours. Left in the chain,
  /// they would count toward the surprise, and their bans could not be told from a grammar's mask.
  void take_biases(llama_sampler* logit_bias);

  /// See SamplingJob::choices. Any other seed is ignored.
  void take_choice(std::uint32_t seed);

  void reset();
  void apply(llama_token_data_array& candidates);
  void accept(Token token);

 private:
  /// It is made at first use, when the biases and the choice are known.
  internal::LlamaSampler& sampler();

  /// Whether the proxy has removed the request's files, because its client has gone.
  bool is_abandoned() const;

  void write_distribution(llama_token_data_array& candidates);
  void report_step(std::uint64_t step);
  void report_any_error();
  void report(nlohmann::json event) const;

  const llama_vocab* vocabulary_;
  std::uint64_t sequence_;
  std::shared_ptr<std::FILE> events_;  ///< Null if the proxy has dropped the request.
  SamplingJob job_;
  Pipeline pipeline_;
  std::uint32_t choice_ = 0;
  std::string setup_error_;
  bool error_reported_ = false;
  std::string prompt_end_;  ///< Kept only for a job that asks for texts.
  std::optional<PooledSampler> sampler_;
};

}  // namespace tauloop::server
