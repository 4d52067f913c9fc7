#pragma once

#include <tauloop/models/generation.hpp>

#include <cstddef>
#include <vector>

namespace tauloop::study {

/// How long this many runs would take, from a few steps of a batch that is halfway through them.
double seconds_for(LanguageModel& model, const BatchLimits& limits, std::vector<Token> prompt,
                   int tokens, std::size_t runs, const Progress& progress);

}  // namespace tauloop::study
