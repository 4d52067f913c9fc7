#include "handle.hpp"

#include <tauloop/core/sampler.hpp>

using namespace tauloop;
using namespace tauloop::c;

namespace tauloop::c {

struct Configured {
  Config config;
  Sampler sampler;
  Step last = {};

  tauloop_step accept(Token token) { return step_of(last = sampler.accept(token)); }

  void prepare(const tauloop_logits* logits) {
    const Dtype dtype = dtype_of(logits);
    const auto words = mask_words(static_cast<std::size_t>(sampler.vocab_size()));
    sampler.prepare({logits->data, logits->size, dtype},
                    logits->mask != nullptr ? Mask(logits->mask, words) : Mask());
  }
};

tauloop_status with_status(tauloop_status status, tauloop_step* step) {
  if (step != nullptr && status != TAULOOP_OK) *step = {status, no_token, 0, 0, 0, 0, 0};
  return status;
}

}  // namespace tauloop::c

struct tauloop_sampler : Handle<Configured> {};

tauloop_sampler* tauloop_sampler_new(const tauloop_config* config, int32_t vocab_size,
                                     const tauloop_seed* seed) {
  return make_handle<tauloop_sampler>([&] {
    const Config& settings = object_of(config);
    return Configured{settings, {settings.pipeline(), vocab_size, seed_of(seed, settings)}};
  });
}

tauloop_sampler* tauloop_sampler_clone(const tauloop_sampler* sampler) {
  return make_handle<tauloop_sampler>([&] { return object_of(sampler); });
}

const char* tauloop_sampler_error(const tauloop_sampler* sampler) { return error_of(sampler); }

void tauloop_sampler_free(tauloop_sampler* sampler) { delete sampler; }

tauloop_status tauloop_sampler_sample(tauloop_sampler* sampler, const tauloop_logits* logits,
                                      tauloop_step* step) {
  const auto sample = [&](Configured& self) {
    given(step, "step");
    self.prepare(logits);
    *step = self.accept(self.sampler.draw());
  };
  return with_status(call(sampler, sample), step);
}

tauloop_status tauloop_sampler_prepare(tauloop_sampler* sampler, const tauloop_logits* logits,
                                       int32_t* token) {
  return call(sampler, [&](Configured& self) {
    self.prepare(logits);
    if (token != nullptr) *token = self.sampler.draw();
  });
}

tauloop_status tauloop_sampler_accept(tauloop_sampler* sampler, int32_t token, tauloop_step* step) {
  const auto accept = [&](Configured& self) {
    const tauloop_step accepted = self.accept(token);
    if (step != nullptr) *step = accepted;
  };
  return with_status(call(sampler, accept), step);
}

tauloop_status tauloop_sampler_draw(tauloop_sampler* sampler, uint64_t random_bits,
                                    int32_t* token) {
  return call(sampler,
              [&](Configured& self) { *given(token, "token") = self.sampler.draw(random_bits); });
}

tauloop_status tauloop_sampler_probabilities(tauloop_sampler* sampler, double* out, size_t size) {
  return call(sampler,
              [&](Configured& self) { self.sampler.probabilities(span_of(out, size, "out")); });
}

tauloop_status tauloop_sampler_entropy_bits(tauloop_sampler* sampler, double* bits) {
  return call(sampler,
              [&](Configured& self) { *given(bits, "bits") = self.sampler.entropy_bits(); });
}

tauloop_status tauloop_sampler_top_logprobs(tauloop_sampler* sampler,
                                            tauloop_distribution distribution, tauloop_logprob* out,
                                            size_t* count) {
  return call(sampler, [&](Configured& self) {
    std::vector<Logprob> room(std::min<std::size_t>(*given(count, "count"), max_vocab_size));
    write_logprobs(self.sampler.top_logprobs(distribution_of(distribution, "distribution"), room),
                   out, count);
  });
}

tauloop_loop tauloop_sampler_loop(const tauloop_sampler* sampler) {
  return sampler != nullptr && sampler->object ? loop_of(sampler->object->last) : TAULOOP_NO_LOOP;
}

double tauloop_sampler_figure(const tauloop_sampler* sampler, tauloop_figure figure) {
  return figure_of(sampler != nullptr && sampler->object ? sampler->object->last : Step{}, figure);
}

tauloop_status tauloop_sampler_rewind(tauloop_sampler* sampler, int32_t count) {
  return call(sampler, [&](Configured& self) {
    self.sampler.rewind(count);
    self.last = {};
  });
}

tauloop_status tauloop_sampler_add_prompt(tauloop_sampler* sampler, const int32_t* tokens,
                                          size_t count) {
  return call(sampler,
              [&](Configured& self) { self.sampler.add_prompt(span_of(tokens, count, "tokens")); });
}

tauloop_status tauloop_sampler_set_tau(tauloop_sampler* sampler, double tau) {
  return call(sampler, [&](Configured& self) { self.sampler.set_tau(tau); });
}

tauloop_status tauloop_sampler_restart_at_tau(tauloop_sampler* sampler, double tau) {
  return call(sampler, [&](Configured& self) { self.sampler.set_tau(tau, tauloop::Mu::restart); });
}

tauloop_status tauloop_sampler_seed(tauloop_sampler* sampler, tauloop_seed* seed) {
  return call(sampler, [&](Configured& self) {
    *given(seed, "seed") = {self.sampler.state().seed.value, self.sampler.state().seed.stream};
  });
}

tauloop_status tauloop_sampler_reset(tauloop_sampler* sampler, const tauloop_seed* seed) {
  return call(sampler, [&](Configured& self) {
    self.sampler.reset(seed_of(seed, self.config));
    self.last = {};
  });
}

tauloop_status tauloop_sampler_save(tauloop_sampler* sampler, void* bytes, size_t* size) {
  return call(sampler, [&](Configured& self) { write_state(self.sampler.save(), bytes, size); });
}

tauloop_status tauloop_sampler_load(tauloop_sampler* sampler, const void* bytes, size_t size) {
  return call(sampler, [&](Configured& self) {
    self.sampler.load(span_of(static_cast<const std::byte*>(bytes), size, "bytes"));
    self.last = {};
  });
}

tauloop_checkpoint* tauloop_sampler_checkpoint(const tauloop_sampler* sampler) {
  return make_handle<tauloop_checkpoint>([&] { return object_of(sampler).sampler.state(); });
}

const char* tauloop_checkpoint_error(const tauloop_checkpoint* checkpoint) {
  return error_of(checkpoint);
}

void tauloop_checkpoint_free(tauloop_checkpoint* checkpoint) { delete checkpoint; }

tauloop_status tauloop_sampler_roll_back(tauloop_sampler* sampler,
                                         const tauloop_checkpoint* checkpoint) {
  return call(sampler, [&](Configured& self) {
    self.sampler.roll_back(object_of(checkpoint));
    self.last = {};
  });
}
