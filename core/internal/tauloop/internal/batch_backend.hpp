#pragma once

// What BatchSampler asks of a back end. Slots, phases and outputs are its own business.

#include <tauloop/core/batch_sampler.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace tauloop::internal {

/// How far a sequence has come.
struct Progress {
  SequenceState state;
  std::int32_t length = 0;
};

/// A request, from its `join` until the last step in flight lets go of it.
struct Sequence {
  Request request;
  std::int32_t record = 0;      ///< Its place in a back end's table, which swaps do not change.
  std::uint64_t serial = 0;     ///< Grows with each join, to tell a record's tenants apart.
  std::int32_t max_length = 0;  ///< What its outputs have room for.
  Progress reported;            ///< As of the last update.
  bool admitted = false;        ///< An update has shown that the back end knows it.
  bool left = false;

  std::optional<double> tau;  ///< If `set_tau` has given one.
  Progress live;              ///< Moved by the CPU back end alone.

  /// If a stage reads it. The CPU back end adds to it as it runs; otherwise `update` does.
  std::vector<Token> history;
};

struct Job {
  std::shared_ptr<Sequence> sequence;  ///< Null for an idle row.
  bool commit = false;
  bool masked = false;
  std::optional<double> tau;
};

/// One pass over a batch: `accepted` or `filtered` says which kind, and with neither it draws.
struct Pass {
  BatchLogits logits;
  BatchTokens out = {};
  const Token* accepted = nullptr;
  float* filtered = nullptr;
  std::size_t filtered_stride = 0;
};

/// A row's result, as plain data for host and device.
struct Outcome {
  std::uint64_t ticket = 0;  ///< Of the setup that it answers.
  RowStatus status = RowStatus::idle;
  bool committed = false;
  std::int32_t logprob_count = 0;
  Step step;
  Progress progress;
};

class BatchBackend {
 public:
  struct Results {
    const Outcome* outcomes;
    const Logprob* logprobs;            ///< BatchOptions::logprobs entries a row.
    const double* entropies = nullptr;  ///< One a row, from a back end that computes them.
  };

  virtual ~BatchBackend() = default;

  /// Takes note of a new request. Throws InputError, naming the stage, if it cannot be run here.
  virtual void admit(Sequence& sequence) = 0;

  /// `jobs` stays valid until the phase's next setup.
  virtual void setup(int phase, std::uint64_t ticket, std::span<const Job> jobs, Stream stream) = 0;
  virtual void run(int phase, const Pass& pass, Stream stream) = 0;
  virtual void fetch(int phase, Stream stream) = 0;
  virtual Results wait(int phase) = 0;
};

/// Returns `options`, or throws InputError if one is out of range.
const BatchOptions& checked(const BatchOptions& options);

std::unique_ptr<BatchBackend> make_cpu_backend(const BatchOptions& options);

}  // namespace tauloop::internal
