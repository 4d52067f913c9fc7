#include "study/timing.hpp"

#include <algorithm>
#include <chrono>

namespace tauloop::study {

double seconds_for(LanguageModel& model, const BatchLimits& limits, std::vector<Token> prompt,
                   int tokens, std::size_t runs, const Progress& progress) {
  using Clock = std::chrono::steady_clock;
  const ModelInfo& info = model.info();
  const std::size_t length = std::min(prompt.size() + static_cast<std::size_t>(tokens),
                                      static_cast<std::size_t>(info.context));
  const int written = std::min(6, tokens);
  prompt.resize(std::min(prompt.size() + static_cast<std::size_t>(tokens / 2),
                         length - static_cast<std::size_t>(written)),
                prompt.back());
  const std::vector<GenerationRequest> batch(
      std::min(runs, sequences_that_fit(info, limits, length)), {prompt, {}, {}, written});
  std::vector<Clock::time_point> times;
  const auto on_progress = [&](std::size_t count) {
    if (count == 0) times.clear();
    times.push_back(Clock::now());
    if (progress) progress("timing the model", 0, 0);
  };
  generate(model, batch, limits, {.on_progress = on_progress});
  // The first step may join the sequences' caches, and the last runs no model.
  const std::size_t last = std::max<std::size_t>(1, times.size() - 2);
  const std::size_t first = last > 1 ? 1 : 0;
  const double a_step = std::chrono::duration<double>(times[last] - times[first]).count() /
                        static_cast<double>(last - first);
  return a_step * tokens * static_cast<double>(runs) / static_cast<double>(batch.size());
}

}  // namespace tauloop::study
