// The functions of llama.cpp that the preloaded plug-in stands in front of. llama-server builds
// each request's sampler chain by calling them in this order, on one thread. A chain that has none
// of the proxy's handles is left exactly as llama.cpp makes it.

#include "llama_abi.hpp"
#include "protocol.hpp"
#include "request_sampler.hpp"

#include <dlfcn.h>

#include <algorithm>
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

/// Null unless the value is a handle.
llama_sampler* make_ours(double value) {
  if (!tauloop::server::is_handle(value) || current_vocabulary == nullptr) return nullptr;
  return llama_sampler_init(
      &our_interface, new RequestSampler(static_cast<std::int32_t>(value), current_vocabulary));
}

/// A sampler whose settings make it do nothing has a question mark before its name.
bool is_named(const llama_sampler* sampler, std::initializer_list<std::string_view> names) {
  std::string_view name = llama_sampler_name(sampler);
  if (name.starts_with('?')) name.remove_prefix(1);
  return std::ranges::count(names, name) > 0;
}

bool draws(const llama_sampler* sampler) {
  return is_named(sampler, {"dist", "greedy", "mirostat", "mirostat-v2", "adaptive-p"});
}

/// Any other, such as the grammar in some builds, must stay in the chain.
bool is_replaced_by_ours(const llama_sampler* sampler) {
  return draws(sampler) ||
         is_named(sampler, {"tauloop", "logit-bias", "penalties", "dry", "top-n-sigma", "top-k",
                            "typical", "top-p", "min-p", "xtc", "temp", "temp-ext"});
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
  llama_sampler* ours = make_ours(k);
  return ours != nullptr ? ours : make(k);
}

extern "C" llama_sampler* llama_sampler_init_temp(float temperature) {
  static auto* const make = original<decltype(llama_sampler_init_temp)>("llama_sampler_init_temp");
  llama_sampler* ours = make_ours(temperature);
  return ours != nullptr ? ours : make(temperature);
}

extern "C" llama_sampler* llama_sampler_init_temp_ext(float temperature, float range, float power) {
  static auto* const make =
      original<decltype(llama_sampler_init_temp_ext)>("llama_sampler_init_temp_ext");
  llama_sampler* ours = make_ours(temperature);
  return ours != nullptr ? ours : make(temperature, range, power);
}

/// Keeps our sampler last in its chain, and frees those whose work it does. Of those, it needs the
/// logit biases, which come before it, and the seed of the final draw, which comes after.
extern "C" void llama_sampler_chain_add(llama_sampler* chain, llama_sampler* added) {
  static auto* const add = original<decltype(llama_sampler_chain_add)>("llama_sampler_chain_add");
  const int last = llama_sampler_chain_n(chain) - 1;
  if (last >= 0 && is_ours(llama_sampler_chain_get(chain, last))) {
    if (is_replaced_by_ours(added)) {
      if (draws(added))
        unwrap(llama_sampler_chain_get(chain, last)).take_seed(llama_sampler_get_seed(added));
      return llama_sampler_free(added);
    }
    llama_sampler* ours = llama_sampler_chain_remove(chain, last);
    add(chain, added);
    return add(chain, ours);
  }
  for (int place = last; is_ours(added) && place >= 0; --place) {
    llama_sampler* earlier = llama_sampler_chain_get(chain, place);
    if (!is_replaced_by_ours(earlier)) continue;
    if (std::string_view(llama_sampler_name(earlier)) == "logit-bias")
      unwrap(added).take_biases(earlier);
    llama_sampler_free(llama_sampler_chain_remove(chain, place));
  }
  add(chain, added);
}
