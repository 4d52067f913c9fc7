// The three functions of llama.cpp that the preloaded plug-in stands in front of. llama-server
// builds each request's sampler chain by calling them in this order, on one thread. A chain whose
// top-k is not one of the proxy's handles is left exactly as llama.cpp makes it.

#include "llama_abi.hpp"
#include "protocol.hpp"
#include "request_sampler.hpp"

#include <dlfcn.h>

#include <string_view>

namespace {

using tauloop::server::RequestSampler;

/// Of the model whose chain is being built. With a draft model, a server has two.
thread_local const llama_vocab* current_vocabulary = nullptr;

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

RequestSampler& unwrap(const llama_sampler* self) {
  return *static_cast<RequestSampler*>(self->ctx);
}

llama_sampler_i our_interface{
    .name = [](const llama_sampler* /*self*/) { return "tauloop"; },
    .accept = [](llama_sampler* self, std::int32_t token) { unwrap(self).accept(token); },
    .apply = [](llama_sampler* self, llama_token_data_array* all) { unwrap(self).apply(*all); },
    .reset = [](llama_sampler* self) { unwrap(self).reset(); },
    .clone =
        [](const llama_sampler* self) {
          return llama_sampler_init(self->iface, new RequestSampler(unwrap(self)));
        },
    .free = [](llama_sampler* self) { delete &unwrap(self); },
    .later_functions = {}};

bool is_ours(const llama_sampler* sampler) {
  return sampler != nullptr && sampler->iface == &our_interface;
}

}  // namespace

extern "C" const llama_vocab* llama_model_get_vocab(const llama_model* model) {
  static auto* const get = original<decltype(llama_model_get_vocab)>("llama_model_get_vocab");
  current_vocabulary = get(model);
  return current_vocabulary;
}

extern "C" llama_sampler* llama_sampler_init_top_k(std::int32_t k) {
  static auto* const make =
      original<decltype(llama_sampler_init_top_k)>("llama_sampler_init_top_k");
  const bool is_handle = k >= tauloop::server::first_handle && k <= tauloop::server::last_handle;
  if (!is_handle || current_vocabulary == nullptr) return make(k);
  return llama_sampler_init(&our_interface, new RequestSampler(k, current_vocabulary));
}

/// Keeps our sampler alone in its chain. Of the others, it needs the logit biases, which come
/// before it, and the seed of the final draw, which comes after.
extern "C" void llama_sampler_chain_add(llama_sampler* chain, llama_sampler* added) {
  static auto* const add = original<decltype(llama_sampler_chain_add)>("llama_sampler_chain_add");
  if (llama_sampler_chain_n(chain) > 0 && is_ours(llama_sampler_chain_get(chain, 0))) {
    unwrap(llama_sampler_chain_get(chain, 0)).take_choice(llama_sampler_get_seed(added));
    llama_sampler_free(added);
    return;
  }
  while (is_ours(added) && llama_sampler_chain_n(chain) > 0) {
    llama_sampler* earlier = llama_sampler_chain_remove(chain, 0);
    if (std::string_view(llama_sampler_name(earlier)) == "logit-bias")
      unwrap(added).take_biases(earlier);
    llama_sampler_free(earlier);
  }
  add(chain, added);
}
