#pragma once

// tauloop as a llama_sampler. It is all in headers because llama.cpp's structs change between
// builds.

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/llama_cpp/llama_sampler.hpp>

#include <llama.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tauloop {
namespace internal {

inline llama_sampler_i* llama_interface();

inline LlamaSampler& unwrap(const llama_sampler* sampler) {
  if (sampler == nullptr || sampler->iface != llama_interface())
    throw InputError("that llama_sampler was not made by make_llama_sampler");
  return *static_cast<LlamaSampler*>(sampler->ctx);
}

inline llama_sampler_i* llama_interface() {
  static llama_sampler_i table = [] {
    llama_sampler_i made{};
    made.name = [](const llama_sampler* /*self*/) { return "tauloop"; };
    made.accept = [](llama_sampler* self, llama_token token) { unwrap(self).accept(token); };
    made.apply = [](llama_sampler* self, llama_token_data_array* all) { unwrap(self).apply(*all); };
    made.reset = [](llama_sampler* self) { unwrap(self).reset(); };
    made.clone = [](const llama_sampler* self) {
      return llama_sampler_init(llama_interface(), new LlamaSampler(unwrap(self)));
    };
    made.free = [](llama_sampler* self) { delete &unwrap(self); };
    return made;
  }();
  return &table;
}

}  // namespace internal

/// A sampler that picks the token, alone or anywhere in a chain. Free it, or give it to a chain, as
/// any other. Nothing is thrown through llama.cpp's calls: after a row that cannot be sampled,
/// `last_step` has `should_stop` set, and `last_error` says why.
inline llama_sampler* make_llama_sampler(const Config& config, int vocab_size,
                                         std::uint64_t stream = 0) {
  const auto seed = config.has_seed() ? std::optional(config.seed().value) : std::nullopt;
  return llama_sampler_init(
      internal::llama_interface(),
      new internal::LlamaSampler(config.pipeline(), vocab_size, seed, stream));
}

/// The same, with the vocabulary. The config may then name tokens by their text, and the loop guard
/// reads words. When `should_stop` is set, the sampler ends the text with the model's end-of-turn
/// token.
inline llama_sampler* make_llama_sampler(const Config& config, const llama_vocab* vocab,
                                         std::uint64_t stream = 0) {
  const int size = llama_vocab_n_tokens(vocab);
  std::vector<std::string> texts;
  for (Token token = 0; config.uses_vocabulary() && token < size; ++token) {
    const int length = -llama_token_to_piece(vocab, token, nullptr, 0, 0, true);
    std::string& text = texts.emplace_back(static_cast<std::size_t>(length), ' ');
    llama_token_to_piece(vocab, token, text.data(), length, 0, true);
  }
  llama_sampler* sampler = make_llama_sampler(config.with_vocabulary(texts), size, stream);
  internal::unwrap(sampler).end_with({llama_vocab_eot(vocab), llama_vocab_eos(vocab)});
  return sampler;
}

/// The figures of the last token that was accepted.
inline const Step& last_step(const llama_sampler* sampler) {
  return internal::unwrap(sampler).last();
}

/// Why the text had to end, or nothing. It lasts until the sampler is reset.
inline const std::string& last_error(const llama_sampler* sampler) {
  return internal::unwrap(sampler).error();
}

/// Has a bad row throw RowError through llama.cpp's call instead, for a host that catches it.
inline void throw_errors(llama_sampler* sampler) { internal::unwrap(sampler).throw_errors(); }

/// The Sampler within, to read its state, change tau, save or load, between tokens.
inline Sampler& sampler_of(llama_sampler* sampler) { return internal::unwrap(sampler).sampler(); }

}  // namespace tauloop
