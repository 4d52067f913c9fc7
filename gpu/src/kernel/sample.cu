// One launch from logits to tokens: it finds each row's request, surveys the row, runs the step,
// and stores the new state.

#include "kernel/edits.cuh"
#include "kernel/step.cuh"

namespace tauloop::gpu {
namespace {

__device__ void copy_record(Record& to, const Record& from) {
  static_assert(sizeof(Record) % 8 == 0 && sizeof(Record) / 8 <= block_threads);
  if (threadIdx.x >= sizeof(Record) / 8) return;
  reinterpret_cast<std::uint64_t*>(&to)[threadIdx.x] =
      reinterpret_cast<const std::uint64_t*>(&from)[threadIdx.x];
}

__device__ void report(const Launch& launch, RowStatus status, std::int32_t length) {
  if (threadIdx.x != 0) return;
  internal::Outcome& outcome = launch.outcomes[blockIdx.y];
  outcome.ticket = launch.header->ticket;
  outcome.status = status;
  const BatchTokens& out = launch.pass.out;
  if (out.tokens != nullptr)
    out.tokens[blockIdx.y] = status == RowStatus::ok ? outcome.step.token : no_token;
  if (out.lengths != nullptr) out.lengths[blockIdx.y] = length;
}

/// Copies the row's request into `record`, and says whether there is a step to take.
__device__ RowStatus find_request(const Launch& launch, Record& record) {
  const Task& task = launch.tasks[blockIdx.y];
  if (blockIdx.y >= launch.header->rows || task.serial == 0) return RowStatus::idle;
  const Record& stored = launch.records[task.record];
  if (stored.serial > task.serial) return RowStatus::idle;  // It has left, and another has come.
  copy_record(record, stored.serial == task.serial ? stored : launch.admissions[task.admission]);
  __syncthreads();
  if (threadIdx.x == 0 && task.tau >= 0) {
    if (task.restart_serial > record.restarted) {
      record.state.control = task.restart;
      record.restarted = task.restart_serial;
    }
    record.state.control.retarget(task.tau);
  }
  if (task.dry_length >= 0 && task.dry_length != record.state.length) return RowStatus::stale;
  return record.state.length < record.max_length && task.dry_count <= launch.edit_stride
             ? RowStatus::ok
             : RowStatus::full;
}

/// The request's biases and recent tokens: its own, or its admission's until it has been stored.
__device__ Edit* kept_edits(const Launch& launch, const Task& task) {
  const bool stored = launch.records[task.record].serial == task.serial;
  return (stored ? launch.edits : launch.admitted_edits) +
         (stored ? task.record : task.admission) * launch.edit_stride;
}

__device__ __forceinline__ void edit_row(const Launch& launch, const Task& task,
                                         const Record& record, const Reader& row) {
  EditTable& table = EditTable::of_block();
  if (threadIdx.x == 0) {
    const int most = record.plan.biases + record.plan.window + task.dry_count;
    table.entries = reinterpret_cast<EditTable::Entry*>(launch.meetings[blockIdx.y].candidates);
    table.last_slot = numerics::min((4U << (31 - __clz(most + 1))) - 1, candidate_capacity - 1U);
  }
  __syncthreads();
  build_edits(table, row, record, kept_edits(launch, task),
              launch.dry_edits + blockIdx.y * launch.edit_stride, task.dry_count);
}

/// Stores the record, with `token` among its recent ones unless that is `no_token`.
__device__ void store(const Launch& launch, const Task& task, const Record& record, Token token) {
  if (task.edited) {
    const Edit* from = kept_edits(launch, task);
    Edit* to = launch.edits + task.record * launch.edit_stride;
    for (auto i = static_cast<int>(threadIdx.x);
         from != to && i < record.plan.biases + record.plan.window; i += block_threads)
      to[i] = from[i];
    __syncthreads();
    if (threadIdx.x == 0 && token != no_token && record.plan.window > 0) {
      to[record.plan.biases +
         static_cast<unsigned>(record.state.length - 1) % static_cast<unsigned>(record.plan.window)]
          .token = token;
    }
  }
  copy_record(launch.records[task.record], record);
}

}  // namespace

__global__ void __launch_bounds__(block_threads, resident_blocks)
    sample(const __grid_constant__ Launch launch) {
  __shared__ cub::Uninitialized<Record> record_storage;
  __shared__ Survey survey;
  __shared__ ModelFigures model;
  Record& record = record_storage.Alias();
  const Task& task = launch.tasks[blockIdx.y];
  if (task.edited && blockIdx.x > 0) return;  // Its edits belong to one block, so it is not split.
  if (const RowStatus status = find_request(launch, record); status != RowStatus::ok) {
    if (blockIdx.x == 0) report(launch, status, -1);
    return;
  }

  // An edited row is surveyed twice: as the model wrote it, and then with its edits.
#pragma unroll 1
  for (bool second = false;; second = true) {
    Reader row = Reader::of(launch, blockIdx.y, task.masked);
    row.edited = second;
    row.infinite = second && survey.row.infinite;
    if (!Surveyor(row, record.plan, survey, launch.meetings[blockIdx.y],
                  task.edited ? 1 : gridDim.x)
             .run())
      return;
    if (survey.nan != 0 || survey.allowed == 0)
      return report(launch, survey.nan != 0 ? RowStatus::nan_logit : RowStatus::no_allowed_token,
                    -1);
    if (second) break;
    StepRunner(launch, survey, record, model).measure_model();
    if (!task.edited) break;
    edit_row(launch, task, record, survey.row);
  }

  internal::Outcome& outcome = launch.outcomes[blockIdx.y];
  const bool commit = task.commit && launch.pass.filtered == nullptr;
  const RowStatus status = StepRunner(launch, survey, record, model).run(commit, outcome);
  if (status != RowStatus::ok) return report(launch, status, -1);
  __syncthreads();
  store(launch, task, record, commit ? outcome.step.token : no_token);
  if (threadIdx.x == 0) {
    outcome.committed = commit;
    outcome.state = record.state;
  }
  report(launch, status, record.state.length);
}

const void* sample_kernel() { return reinterpret_cast<const void*>(&sample); }

}  // namespace tauloop::gpu
