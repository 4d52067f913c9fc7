#include "launch.hpp"
#include "plan.hpp"
#include "runtime.hpp"

#include <tauloop/gpu/cuda.hpp>
#include <tauloop/internal/batch_backend.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace tauloop {
namespace gpu {
namespace {

/// How many blocks the device can run at once.
int device_blocks() {
  int device = 0;
  int count = 0;
  check(cudaGetDevice(&device), "find a device");
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device), "find a device");
  // This loads the kernel, which might otherwise allocate in the first step.
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, sample_kernel()),
        "load the kernel, which needs compute capability 7.5 or later");
  return count * resident_blocks;
}

class CudaBackend final : public internal::BatchBackend {
 public:
  explicit CudaBackend(const BatchOptions& options)
      : options_(options),
        device_blocks_(device_blocks()),
        slots_(static_cast<std::size_t>(options.slots)),
        plans_(slots_),
        records_(zeroed_device_memory(slots_ * sizeof(Record))),
        edits_(zeroed_device_memory(slots_ * edit_bytes())),
        meetings_(zeroed_device_memory(slots_ * sizeof(Meeting))) {
    for (int phase = 0; phase < options.phases; ++phase) {
      phases_.push_back(
          {Mirror(sizeof(TaskHeader) + slots_ * sizeof(Task)), Mirror(slots_ * sizeof(Record)),
           Mirror(slots_ * sizeof(internal::Outcome)), Mirror(slots_ * logprob_bytes()),
           Mirror(slots_ * edit_bytes()), Mirror(slots_ * edit_bytes())});
    }
  }

  void admit(internal::Member& member) override {
    const Compiled& compiled = plans_[static_cast<std::size_t>(member.record)] =
        compile(member.request, options_.edits);
    if (compiled.window_is_all)
      member.max_length = std::min(member.max_length, compiled.plan.window + 1);
  }

  /// Clears its tasks on the device, in the order of their stream, so that a captured launch sees
  /// it.
  void release(const internal::Member& member) override {
    for (Phase& phase : phases_) {
      for (std::size_t row = 0; phase.awaits_pass && row < phase.rows; ++row) {
        const std::size_t place = sizeof(TaskHeader) + row * sizeof(Task);
        if (phase.tasks.host<Task>(place)->serial != member.serial) continue;
        check(
            cudaMemsetAsync(phase.tasks.device<Task>(place), 0, sizeof(Task), native(phase.stream)),
            "take a request out of a step");
      }
    }
  }

  void setup(int number, std::uint64_t ticket, std::span<const internal::Job> jobs,
             Stream stream) override {
    Phase& phase = at(number);
    // An update since the phase's last setup shows that its pinned buffers have been read.
    if (std::exchange(phase.sending, true)) phase.sent.wait();
    phase.rows = jobs.size();
    phase.stream = stream;
    phase.awaits_pass = true;
    phase.logprob_rows = 0;
    *phase.tasks.host<TaskHeader>() = {ticket, static_cast<std::int64_t>(jobs.size())};
    std::size_t admissions = 0;
    std::size_t edited_admissions = 0;
    std::size_t dry_rows = 0;
    for (std::size_t row = 0; row < jobs.size(); ++row) {
      Task& task = phase.tasks.host<Task>(sizeof(TaskHeader))[row] = {};
      internal::Member* member = jobs[row].member.get();
      if (member == nullptr) continue;
      const Compiled& compiled = plans_[static_cast<std::size_t>(member->record)];
      task = {member->serial,
              member->record,
              -1,
              jobs[row].commit,
              jobs[row].masked,
              compiled.edited(),
              jobs[row].new_tau.value_or(internal::NewTau{-1}).tau};
      if (const auto& calls = jobs[row].new_tau; calls && calls->restart_serial > 0) {
        task.restart_serial = calls->restart_serial;
        task.restart = member->request.pipeline.controller()->start_at(calls->restart_tau);
      }
      if (member->request.logprobs > 0) phase.logprob_rows = row + 1;
      if (compiled.dry != nullptr) {
        prepare_dry(compiled, member->sequence, task,
                    phase.dry_edits.host<Edit>(row * edit_bytes()));
        dry_rows = row + 1;
      }
      if (member->admitted) continue;
      task.admission = static_cast<std::int32_t>(admissions);
      phase.admissions.host<Record>()[admissions] = {member->serial, member->max_length,
                                                     compiled.plan, member->reported};
      write_edits(compiled, member->sequence.history(),
                  phase.admitted_edits.host<Edit>(admissions++ * edit_bytes()));
      if (task.edited) edited_admissions = admissions;
    }
    phase.tasks.upload(sizeof(TaskHeader) + jobs.size() * sizeof(Task), native(stream));
    phase.admissions.upload(admissions * sizeof(Record), native(stream));
    phase.admitted_edits.upload(edited_admissions * edit_bytes(), native(stream));
    phase.dry_edits.upload(dry_rows * edit_bytes(), native(stream));
    phase.sent.record(native(stream));
  }

  void run(int number, const internal::Pass& pass, Stream stream) override {
    const Phase& phase = at(number);
    Launch launch{pass,
                  options_.vocab_size,
                  options_.logprobs,
                  options_.edits,
                  phase.tasks.device<TaskHeader>(),
                  phase.tasks.device<Task>(sizeof(TaskHeader)),
                  phase.admissions.device<Record>(),
                  static_cast<Record*>(records_.get()),
                  phase.admitted_edits.device<Edit>(),
                  static_cast<Edit*>(edits_.get()),
                  phase.dry_edits.device<Edit>(),
                  static_cast<Meeting*>(meetings_.get()),
                  phase.outcomes.device<internal::Outcome>(),
                  phase.logprobs.device<Logprob>()};
    void* argument = &launch;
    const dim3 grid(static_cast<unsigned>(blocks_a_row(pass.logits.rows)),
                    static_cast<unsigned>(pass.logits.rows));
    check(
        cudaLaunchKernel(sample_kernel(), grid, dim3(block_threads), &argument, 0, native(stream)),
        "launch the sampler");
  }

  void fetch(int number, Stream stream) override {
    Phase& phase = at(number);
    phase.awaits_pass = false;
    phase.outcomes.download(phase.rows * sizeof(internal::Outcome), native(stream));
    phase.logprobs.download(phase.logprob_rows * logprob_bytes(), native(stream));
    phase.fetched.record(native(stream));
  }

  Results wait(int number) override {
    Phase& phase = at(number);
    phase.fetched.wait();
    phase.sending = false;
    return {phase.outcomes.host<internal::Outcome>(), phase.logprobs.host<Logprob>()};
  }

 private:
  struct Phase {
    Mirror tasks;
    Mirror admissions;
    Mirror outcomes;
    Mirror logprobs;
    Mirror admitted_edits;
    Mirror dry_edits;
    Event sent = {};
    Event fetched = {};
    bool sending = false;
    bool awaits_pass = false;  ///< It is set up, and has not been fetched.
    Stream stream = nullptr;   ///< Of its setup.
    std::size_t rows = 0;
    std::size_t logprob_rows = 0;
  };

  static cudaStream_t native(Stream stream) { return static_cast<cudaStream_t>(stream); }
  Phase& at(int phase) { return phases_[static_cast<std::size_t>(phase)]; }
  std::size_t logprob_bytes() const {
    return static_cast<std::size_t>(options_.logprobs) * sizeof(Logprob);
  }

  std::size_t edit_bytes() const { return static_cast<std::size_t>(options_.edits) * sizeof(Edit); }

  /// The biases, and then the recent tokens in a ring, each at its position modulo the window.
  static void write_edits(const Compiled& compiled, std::span<const Token> history, Edit* out) {
    Edit* ring = std::ranges::copy(compiled.biases, out).out;
    const auto window = static_cast<std::size_t>(compiled.plan.window);
    for (std::size_t i = history.size() - std::min(history.size(), window); i < history.size(); ++i)
      ring[i % window].token = history[i];
  }

  /// If more tokens are penalised than fit, the kernel reports the row as full.
  void prepare_dry(const Compiled& compiled, internal::Sequence& sequence, Task& task, Edit* out) {
    scratch_.resize(static_cast<std::size_t>(options_.vocab_size));
    task.dry_length = static_cast<std::int32_t>(sequence.history().size());
    const Memory& memory = *sequence.memory(compiled.dry_place);
    compiled.dry->find(internal::BuiltIn{}, memory, scratch_, [&](Token token, float bias) {
      if (task.dry_count < options_.edits) out[task.dry_count] = {token, bias};
      ++task.dry_count;
    });
  }

  /// Enough to fill the device, while every thread still has two groups to read.
  int blocks_a_row(int rows) const {
    const int most = std::clamp(options_.vocab_size / (2 * block_threads * group_size), 1, 32);
    return std::clamp(device_blocks_ / rows, 1, most);
  }

  BatchOptions options_;
  int device_blocks_;
  std::size_t slots_;
  std::vector<Compiled> plans_;
  std::vector<std::int32_t> scratch_;
  std::shared_ptr<void> records_;
  std::shared_ptr<void> edits_;
  std::shared_ptr<void> meetings_;
  std::vector<Phase> phases_;
};

}  // namespace
}  // namespace gpu

BatchSampler make_cuda_batch_sampler(const BatchOptions& options) {
  return {options, std::make_unique<gpu::CudaBackend>(internal::checked(options))};
}

}  // namespace tauloop
