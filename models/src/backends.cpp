#include <tauloop/models/backends.hpp>

#include "embedded/gpt2.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/core.h>

namespace tauloop {

void refuse_without_python(const std::string& what, const std::string& extra) {
  throw InputError(fmt::format(
      "{} needs the tauloop command of the Python package, not this native one: in tauloop's "
      "source folder, run pip install '.{}'",
      what, extra));
}

std::unique_ptr<LanguageModel> open_model(const ModelOptions& options, const Progress& progress,
                                          const OpenPythonModel& open_in_python) {
  const std::string backend = options.chosen_backend();
  const auto refuse = [&](const char* lacking) {
    throw InputError(
        fmt::format("the {} back end {}; the transformers back end does", backend, lacking));
  };
  if (backend != "transformers" && !options.dtype.empty()) refuse("takes no dtype");
  if (backend == "embedded") {
    if (!options.device.empty()) refuse("takes no device");
    if (options.chat) refuse("has no chat templates");
    return open_gpt2(options, progress);
  }
  if (!open_in_python) {
    refuse_without_python(fmt::format("the {} back end", backend),
                          backend == "transformers" ? "[transformers]" : "[llama-cpp]");
  }
  return open_in_python(options);
}

}  // namespace tauloop
