#include <tauloop/experiments/extensions.hpp>

#include "model/gpt2.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/core.h>

namespace tauloop {
namespace {

template <class Function>
const Function& offered(const Function& function, const std::string& what,
                        const std::string& extra) {
  if (function) return function;
  throw InputError(fmt::format(
      "{} needs the tauloop command of the Python package, not this native one: in tauloop's "
      "source folder, run pip install '.{}'",
      what, extra));
}

}  // namespace

std::unique_ptr<LanguageModel> Extensions::open(const ModelOptions& options,
                                                const Progress& progress) const {
  const std::string backend = options.chosen_backend();
  if (backend != "transformers" && !(options.dtype.empty() && options.device.empty())) {
    if (!options.dtype.empty() || backend == "embedded")
      throw InputError(fmt::format("the {} back end takes no {}; the transformers back end does",
                                   backend, options.dtype.empty() ? "device" : "dtype"));
  }
  if (backend != "embedded") {
    return offered(open_backend, fmt::format("the {} back end", backend),
                   backend == "transformers" ? "[transformers]" : "[llama-cpp]")(options);
  }
  if (options.chat)
    throw InputError("the embedded back end has no chat templates; the transformers back end does");
  return open_gpt2(options, progress);
}

std::shared_ptr<const Stage> Extensions::stage_for(const OwnSampler& sampler) const {
  return offered(make_sampler, "the sampler " + sampler.target, "")(sampler);
}

std::unique_ptr<Cluster> Extensions::cluster_at(const std::string& address, int threads) const {
  return offered(connect, "--ray", "[ray]")(address, threads);
}

}  // namespace tauloop
