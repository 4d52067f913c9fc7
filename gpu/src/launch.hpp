#pragma once

// What the host and the kernel exchange. docs/gpu.md describes the kernel as a whole.

#include "plan.hpp"

#include <tauloop/internal/batch_backend.hpp>
#include <tauloop/internal/steering_law.hpp>

#include <cstdint>

namespace tauloop::gpu {

/// A block is this many worker threads, which do all that is parallel, and one lead thread, which
/// runs the pipeline and tells them what to do.
inline constexpr int workers = 256;
inline constexpr int warps = workers / 32;
inline constexpr int block_threads = workers + 1;

/// Three blocks on a multiprocessor leave a thread 72 registers, in which the kernel does not
/// spill.
inline constexpr int most_resident_blocks = 3;

/// A row is shared by a team of blocks, its members. No team is larger than this, so that a block
/// has one worker to listen to each of the team's warps.
inline constexpr int max_members = workers / warps;

/// A worker reads this many neighbouring logits at once. One such group for each worker is a layer,
/// and a member's slice of the row is a whole number of layers.
inline constexpr int group_size = 4;
inline constexpr int layer_size = workers * group_size;

/// The last tokens of a Text, in a ring.
struct History {
  static constexpr std::uint32_t in_earlier_reply = 1U << 28;  ///< Only beside `in_prompt`.
  static constexpr std::uint32_t forced = 1U << 29;
  static constexpr std::uint32_t in_prompt = 1U << 30;
  static constexpr std::uint32_t breaks_dry = 1U << 31;

  std::uint32_t* entries = nullptr;  ///< Tokens, with those flags. Null if no stage reads it.
  std::uint32_t capacity = 0;        ///< A power of two.
  bool may_wrap = false;             ///< No stage looks back as far as the capacity.
};

/// The part of a request that steps change.
struct Progress {
  SequenceState state;
  std::uint64_t applied_tau = 0;  ///< The serial of the last `set_tau` that has taken effect.
  std::uint32_t history_sizes[text_kinds] = {};  ///< How many tokens each ring has been given.
  internal::Steering steering;
  std::int32_t watched = 0;  ///< Tokens since the last prompt, which are all that the guard sees.
};

/// A request, as it stays on the device.
struct Record {
  std::uint64_t serial = 0;
  std::int32_t max_length = 0;
  History histories[text_kinds];
  /// With a guard and a controller, the feedback of each token in the `generated` history. A rewind
  /// needs it for steps that were never fetched.
  SeenToken* feedback = nullptr;
  Plan plan;
  internal::Alarm alarm;  ///< The host writes it when its detector finds a loop.
  Progress progress;

  TAULOOP_PORTABLE bool is_on_detour() const { return alarm.detour.covers(progress.watched); }
  TAULOOP_PORTABLE bool is_looping() const { return progress.steering.alarm || is_on_detour(); }
};

/// Maps one row of the batch to the request that it belongs to.
struct Task {
  std::uint64_t serial = 0;  ///< 0 for an idle row.
  std::int32_t row = 0;
  std::int32_t record = 0;
  bool commit = false;
  bool masked = false;
  internal::NewTau new_tau = {};
};

/// Stands before the tasks, in device memory, so that a captured launch follows the latest setup.
struct TaskHeader {
  std::uint64_t setup_id = 0;
  std::int32_t rows = 0;
  std::int32_t live = 0;  ///< The tasks of the rows that have a request come first.
  std::int32_t members = 0;
  std::int32_t layers = 0;
};

struct alignas(16) Words {
  std::uint64_t first;
  std::uint64_t second;
};

/// How many exchanges of each kind a block has taken part in. It is the same throughout a team.
struct Rounds {
  std::uint32_t summaries;
  std::uint32_t lists;
  std::uint32_t sums;
};

/// A block's side of the exchanges within its team; see kernel/team.cuh. It starts as zeros, and
/// must be cleared again when the size of the teams changes.
struct alignas(128) Mailbox {
  Words summaries[2][warps];
  std::uint64_t lists[2][workers];
  Words sums[2][workers];       ///< The whole team adds to its first member's.
  Words sums_seen[2][workers];  ///< What those were when this block last read them.
  Rounds rounds;
};

/// The kernel's argument.
struct Launch {
  internal::Pass pass;
  std::int32_t vocab_size;
  std::int32_t logprob_stride;
  const TaskHeader* header;
  const Task* tasks;
  Record* records;
  Mailbox* mailboxes;  ///< One for each block.
  float* slices;       ///< One for each block, if they do not fit in shared memory; or null.
  internal::Outcome* outcomes;
  Logprob* logprobs;
};

/// For `cudaLaunchKernel`.
const void* sample_kernel();

}  // namespace tauloop::gpu
