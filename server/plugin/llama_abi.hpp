#pragma once

// The part of llama.cpp's C interface that the plug-in uses. One plug-in has to fit whichever build
// the user has, so it is not compiled against any llama.h. These layouts and signatures are the
// same in every build that docs/serve.md lists, and the test at start-up exercises them.

#include <cstddef>
#include <cstdint>

extern "C" {

struct llama_model;
struct llama_vocab;
struct llama_sampler;

struct llama_token_data {
  std::int32_t id;
  float logit;
  float p;
};

struct llama_token_data_array {
  llama_token_data* data;
  std::size_t size;
  std::int64_t selected;
  bool sorted;
};

struct llama_sampler_i {
  const char* (*name)(const llama_sampler*);
  void (*accept)(llama_sampler*, std::int32_t);
  void (*apply)(llama_sampler*, llama_token_data_array*);
  void (*reset)(llama_sampler*);
  llama_sampler* (*clone)(const llama_sampler*);
  void (*free)(llama_sampler*);

  /// Newer builds append optional functions (six so far), and take null for "not supported".
  void* later_functions[58];
};

struct llama_sampler {
  llama_sampler_i* iface;
  void* ctx;
};

// They are weak so that a program without llama.cpp still starts with the plug-in preloaded: the
// user's llama-server may be a shell script around the real one.
[[gnu::weak]] llama_sampler* llama_sampler_init(llama_sampler_i* iface, void* ctx);
[[gnu::weak]] const char* llama_sampler_name(const llama_sampler* sampler);
[[gnu::weak]] void llama_sampler_apply(llama_sampler* sampler, llama_token_data_array* candidates);
[[gnu::weak]] void llama_sampler_free(llama_sampler* sampler);
[[gnu::weak]] std::uint32_t llama_sampler_get_seed(const llama_sampler* sampler);
[[gnu::weak]] int llama_sampler_chain_n(const llama_sampler* chain);
[[gnu::weak]] llama_sampler* llama_sampler_chain_get(llama_sampler* chain, std::int32_t index);
[[gnu::weak]] llama_sampler* llama_sampler_chain_remove(llama_sampler* chain, std::int32_t index);
[[gnu::weak]] std::int32_t llama_vocab_n_tokens(const llama_vocab* vocab);
[[gnu::weak]] std::int32_t llama_vocab_eos(const llama_vocab* vocab);
[[gnu::weak]] std::int32_t llama_vocab_eot(const llama_vocab* vocab);
[[gnu::weak]] bool llama_vocab_is_eog(const llama_vocab* vocab, std::int32_t token);
[[gnu::weak]] bool llama_vocab_is_control(const llama_vocab* vocab, std::int32_t token);
[[gnu::weak]] std::int32_t llama_tokenize(const llama_vocab* vocab, const char* text,
                                          std::int32_t length, std::int32_t* tokens,
                                          std::int32_t room, bool add_special, bool parse_special);
[[gnu::weak]] std::int32_t llama_token_to_piece(const llama_vocab* vocab, std::int32_t token,
                                                char* text, std::int32_t length,
                                                std::int32_t strip_spaces, bool special);
}
