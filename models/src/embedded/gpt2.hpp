#pragma once

#include <tauloop/models/language_model.hpp>

#include <memory>

namespace tauloop {

/// The embedded back end, for the GPT-2 family. Its logits do not depend on the batch or on the
/// number of threads.
std::unique_ptr<LanguageModel> open_gpt2(const ModelOptions& options, const Progress& progress);

}  // namespace tauloop
