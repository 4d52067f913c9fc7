#pragma once

// What the host and the kernel exchange.

#include "plan.hpp"

#include <tauloop/internal/batch_backend.hpp>
#include <tauloop/internal/mass.hpp>

#include <cstdint>

namespace tauloop::gpu {

/// Three blocks of 256 leave a thread 80 registers, in which the kernel does not spill.
inline constexpr int block_threads = 256;
inline constexpr int resident_blocks = 3;

/// A thread reads this many consecutive logits at once.
inline constexpr int group_size = 8;

/// A request's plan and state, which stay on the device.
struct Record {
  std::uint64_t serial = 0;
  std::int32_t max_length = 0;
  Plan plan;
  SequenceState state;
  std::uint64_t restarted = 0;  ///< The serial of the last restart of its controller.
};

/// One entry of the row-to-slot map.
struct Task {
  std::uint64_t serial = 0;  ///< 0 for an idle row.
  std::int32_t record = 0;

  /// Where the request's first Record is, until the host knows that the table has it. The kernel
  /// takes it only if the table's is older, so a launch may be repeated.
  std::int32_t admission = -1;
  bool commit = false;
  bool masked = false;
  bool edited = false;
  double tau = -1;  ///< A new target, unless negative.

  /// Before that, the controller is put in the state `restart`, unless the record has had this one.
  std::uint64_t restart_serial = 0;
  ControlState restart = {};

  /// DRY's biases, which the host found when the sequence had this length; -1 without DRY.
  std::int32_t dry_count = 0;
  std::int32_t dry_length = -1;
};

/// Stands before the tasks, so that a captured launch follows the latest setup.
struct TaskHeader {
  std::uint64_t ticket = 0;
  std::int64_t rows = 0;
};

/// Where the blocks of a split row meet. The last to arrive leaves the counters at zero. An edited
/// row is not split, and keeps its EditTable here instead.
struct Meeting {
  struct Totals {
    unsigned long long top;
    unsigned long long masses[2];
    unsigned slices_taken;
    unsigned slices_done;
    unsigned arrived;
    unsigned allowed;
    unsigned nan;
    unsigned candidates;
  };

  Totals totals;
  internal::Key candidates[candidate_capacity];
};
static_assert(sizeof(Meeting) <= 64 << 10, "the promised scratch a row");

/// The kernel's argument. Its grid is (blocks a row, rows).
struct Launch {
  internal::Pass pass;
  std::int32_t vocab_size;
  std::int32_t logprob_stride;
  std::int32_t edit_stride;
  const TaskHeader* header;
  const Task* tasks;
  const Record* admissions;
  Record* records;
  Edit* admitted_edits;
  Edit* edits;
  const Edit* dry_edits;
  Meeting* meetings;
  internal::Outcome* outcomes;
  Logprob* logprobs;
};

/// For `cudaLaunchKernel`.
const void* sample_kernel();

}  // namespace tauloop::gpu
