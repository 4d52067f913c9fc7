#include "handle.hpp"

#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/gpu/cuda.hpp>

#include <cstddef>
#include <vector>

using namespace tauloop;
using namespace tauloop::c;

namespace tauloop::c {

/// The arguments that every kind of step takes.
struct Rows {
  const tauloop_logits* logits;
  const std::int32_t* slots;
  std::int32_t count;
  tauloop_step* steps;
  void* stream;
  bool commit = true;
};

struct Batch {
  BatchSampler sampler;
  std::size_t vocab_size;
  std::vector<BatchRow> rows = {};
  std::span<const RowResult> results = {};  ///< Of the last step.

  /// A whole step, in which `pass` goes over the logits.
  template <class Pass>
  void step(const Rows& input, const Pass& pass) {
    results = {};
    const auto count =
        static_cast<std::size_t>(require_range("rows", input.count, 0, max_batch_size));
    if (count == 0) return;
    const Dtype dtype = dtype_of(input.logits);
    given(input.steps, "steps");
    rows.clear();
    for (const int slot : span_of(input.slots, count, "slots"))
      rows.push_back({slot, input.commit});
    sampler.setup(0, rows, input.stream);
    pass(BatchLogits{input.logits->data, dtype, input.count, input.logits->size, input.logits->mask,
                     mask_words(vocab_size)});
    sampler.fetch(0, input.stream);
    results = sampler.update(0);
    for (std::size_t row = 0; row < count; ++row)
      input.steps[row] = step_of(results[row].step, results[row].status);
  }

  void draw(const Rows& input) {
    step(input, [&](const BatchLogits& logits) { sampler.forward(0, logits, {}, input.stream); });
  }
};

/// A program that was compiled against the first release passes only `first_size` bytes. The fields
/// that it does not know are 0.
template <class Sized>
Sized sized(const Sized* options, const char* name, std::size_t first_size) {
  std::size_t size = 0;
  std::memcpy(&size, given(options, name), sizeof size);
  if (size != sizeof(Sized) && size != first_size) {
    throw InputError(std::string(name) +
                     ".size must be its sizeof, from this release's header or an earlier one's");
  }
  Sized whole{};
  std::memcpy(&whole, options, size);
  return whole;
}

}  // namespace tauloop::c

struct tauloop_batch : Handle<Batch> {};

tauloop_batch* tauloop_batch_new(const tauloop_batch_options* options) {
  return make_handle<tauloop_batch>([&] {
    const tauloop_batch_options asked =
        sized(options, "options", offsetof(tauloop_batch_options, max_logprobs));
    BatchOptions wanted{.vocab_size = asked.vocab_size,
                        .phases = 1,
                        .logprobs = asked.max_logprobs != 0 ? asked.max_logprobs : 20,
                        .threads = asked.threads};
    if (asked.slots != 0) wanted.slots = asked.slots;
    return Batch{asked.cuda != 0 ? make_cuda_batch_sampler(wanted) : BatchSampler(wanted),
                 static_cast<std::size_t>(wanted.vocab_size)};
  });
}

const char* tauloop_batch_error(const tauloop_batch* batch) { return error_of(batch); }

void tauloop_batch_free(tauloop_batch* batch) { delete batch; }

tauloop_status tauloop_batch_join(tauloop_batch* batch, int32_t slot,
                                  const tauloop_request* request) {
  return call(batch, [&](Batch& self) {
    const tauloop_request asked = sized(request, "request", offsetof(tauloop_request, logprobs));
    const Config& config = object_of(asked.config);
    self.sampler.join(
        slot, {.pipeline = config.pipeline(),
               .seed = seed_of(asked.seed, config),
               .saved = span_of(static_cast<const std::byte*>(asked.saved), asked.saved_size,
                                "request.saved"),
               .history = span_of(asked.prompt, asked.prompt_size, "request.prompt"),
               .logprobs = asked.logprobs,
               .logprobs_of = distribution_of(asked.logprobs_of, "request.logprobs_of")});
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
  return call(batch, [&](Batch& self) { self.draw({logits, slots, rows, steps, stream}); });
}

tauloop_status tauloop_batch_draw(tauloop_batch* batch, const tauloop_logits* logits,
                                  const int32_t* slots, int32_t rows, tauloop_step* steps,
                                  void* stream) {
  return call(batch, [&](Batch& self) { self.draw({logits, slots, rows, steps, stream, false}); });
}

tauloop_status tauloop_batch_filter(tauloop_batch* batch, const tauloop_logits* logits,
                                    const int32_t* slots, int32_t rows, float* out,
                                    tauloop_step* steps, void* stream) {
  return call(batch, [&](Batch& self) {
    self.step({logits, slots, rows, steps, stream}, [&](const BatchLogits& all) {
      self.sampler.filter(0, all, out, self.vocab_size, stream);
    });
  });
}

tauloop_status tauloop_batch_accept(tauloop_batch* batch, const tauloop_logits* logits,
                                    const int32_t* slots, int32_t rows, const int32_t* tokens,
                                    tauloop_step* steps, void* stream) {
  return call(batch, [&](Batch& self) {
    self.step({logits, slots, rows, steps, stream},
              [&](const BatchLogits& all) { self.sampler.accept(0, all, tokens, stream); });
  });
}

tauloop_status tauloop_batch_logprobs(tauloop_batch* batch, int32_t row, tauloop_logprob* out,
                                      size_t* count) {
  return call(batch, [&](Batch& self) {
    if (row < 0 || row >= std::ssize(self.results))
      throw InputError("the last step had no row " + std::to_string(row));
    write_logprobs(self.results[static_cast<std::size_t>(row)].logprobs, out, count);
  });
}

tauloop_checkpoint* tauloop_batch_checkpoint(const tauloop_batch* batch, int32_t slot) {
  return make_handle<tauloop_checkpoint>([&] { return object_of(batch).sampler.state(slot); });
}

tauloop_status tauloop_batch_roll_back(tauloop_batch* batch, int32_t slot,
                                       const tauloop_checkpoint* checkpoint) {
  return call(batch, [&](Batch& self) { self.sampler.roll_back(slot, object_of(checkpoint)); });
}

tauloop_status tauloop_batch_rewind(tauloop_batch* batch, int32_t slot, int32_t count) {
  return call(batch, [&](Batch& self) { self.sampler.rewind(slot, count); });
}

/// An empty step if there is no such row.
static Step last_step(const tauloop_batch* batch, int32_t row) {
  if (batch == nullptr || !batch->object) return {};
  const std::span<const RowResult> results = batch->object->results;
  return row >= 0 && row < std::ssize(results) ? results[static_cast<std::size_t>(row)].step
                                               : Step{};
}

tauloop_loop tauloop_batch_loop(const tauloop_batch* batch, int32_t row) {
  return loop_of(last_step(batch, row));
}

double tauloop_batch_figure(const tauloop_batch* batch, int32_t row, tauloop_figure figure) {
  return figure_of(last_step(batch, row), figure);
}
