#include "handle.hpp"

#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/gpu/cuda.hpp>

#include <vector>

using namespace tauloop;
using namespace tauloop::c;

namespace tauloop::c {

struct Batch {
  BatchSampler sampler;
  std::size_t mask_stride;
  std::vector<BatchRow> rows = {};
  std::span<const RowResult> results = {};  ///< Of the last step.
};

/// Later releases may add fields, and will then take this release's size too.
template <class Sized>
const Sized& sized(const Sized* options, const char* name) {
  if (given(options, name)->size == sizeof(Sized)) return *options;
  throw InputError(std::string(name) + ".size must be its sizeof, from this release's header");
}

}  // namespace tauloop::c

struct tauloop_batch : Handle<Batch> {};

tauloop_batch* tauloop_batch_new(const tauloop_batch_options* options) {
  return make_handle<tauloop_batch>([&] {
    BatchOptions wanted{.vocab_size = sized(options, "options").vocab_size,
                        .phases = 1,
                        .threads = options->threads};
    if (options->slots != 0) wanted.slots = options->slots;
    return Batch{options->cuda != 0 ? make_cuda_batch_sampler(wanted) : BatchSampler(wanted),
                 mask_words(static_cast<std::size_t>(wanted.vocab_size))};
  });
}

const char* tauloop_batch_error(const tauloop_batch* batch) { return error_of(batch); }

void tauloop_batch_free(tauloop_batch* batch) { delete batch; }

tauloop_status tauloop_batch_join(tauloop_batch* batch, int32_t slot,
                                  const tauloop_request* request) {
  return call(batch, [&](Batch& self) {
    const Config& config = object_of(sized(request, "request").config);
    self.sampler.join(
        slot, {.pipeline = config.pipeline(),
               .seed = seed_of(request->seed, config),
               .saved = span_of(static_cast<const std::byte*>(request->saved), request->saved_size,
                                "request.saved"),
               .history = span_of(request->prompt, request->prompt_size, "request.prompt")});
  });
}

tauloop_status tauloop_batch_leave(tauloop_batch* batch, int32_t slot) {
  return call(batch, [&](Batch& self) { self.sampler.leave(slot); });
}

tauloop_status tauloop_batch_set_tau(tauloop_batch* batch, int32_t slot, double tau) {
  return call(batch, [&](Batch& self) { self.sampler.set_tau(slot, tau); });
}

tauloop_status tauloop_batch_restart_at_tau(tauloop_batch* batch, int32_t slot, double tau) {
  return call(batch, [&](Batch& self) { self.sampler.set_tau(slot, tau, tauloop::Mu::restart); });
}

tauloop_status tauloop_batch_save(tauloop_batch* batch, int32_t slot, void* bytes, size_t* size) {
  return call(batch, [&](Batch& self) { write_state(self.sampler.save(slot), bytes, size); });
}

tauloop_status tauloop_batch_sample(tauloop_batch* batch, const tauloop_logits* logits,
                                    const int32_t* slots, int32_t rows, tauloop_step* steps,
                                    void* stream) {
  return call(batch, [&](Batch& self) {
    const auto count = static_cast<std::size_t>(require_range("rows", rows, 0, max_batch_size));
    self.results = {};
    if (count == 0) return;
    const Dtype dtype = dtype_of(logits);
    given(steps, "steps");
    self.rows.clear();
    for (const int slot : span_of(slots, count, "slots")) self.rows.push_back({slot});
    self.results = self.sampler.sample(
        self.rows, {logits->data, dtype, rows, logits->size, logits->mask, self.mask_stride},
        stream);
    for (std::size_t row = 0; row < count; ++row)
      steps[row] = step_of(self.results[row].step, self.results[row].status);
  });
}

tauloop_loop tauloop_batch_loop(const tauloop_batch* batch, int32_t row) {
  if (batch == nullptr || !batch->object) return TAULOOP_NO_LOOP;
  const std::span<const RowResult> results = batch->object->results;
  return row >= 0 && row < std::ssize(results)
             ? loop_of(results[static_cast<std::size_t>(row)].step)
             : TAULOOP_NO_LOOP;
}
