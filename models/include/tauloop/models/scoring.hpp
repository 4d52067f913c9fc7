#pragma once

#include <tauloop/core/pipeline.hpp>
#include <tauloop/models/language_model.hpp>
#include <tauloop/models/prompt.hpp>
#include <tauloop/models/trace.hpp>

namespace tauloop {

/// The trace that `pipeline` would have left had it drawn an existing text. Once the model's
/// context is full, it starts again from the latter half of it, behind its BOS token if it has one.
Trace score(LanguageModel& model, const EncodedText& text, const Pipeline& pipeline = {},
            Seed seed = {}, const Progress& progress = {});

}  // namespace tauloop
