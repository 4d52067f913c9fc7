#include "study/resuming.hpp"

#include "study/stored_runs.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::study {
namespace {

bool is_spelled_by(const LanguageModel& model, const Trace& trace) {
  const auto is_known = [&](const Step& step) { return step.token < model.info().vocab_size; };
  return std::ranges::all_of(trace.steps, is_known) &&
         make_trace(model, trace.steps).texts == trace.texts;
}

}  // namespace

void EarlierRuns::add(const std::filesystem::path& folder, const Manifest& manifest,
                      std::size_t index, const LanguageModel& model, bool check_spelling) {
  for (const Manifest::Run& run : manifest.runs) {
    if (manifest.arms[run.arm].model != index ||
        !std::filesystem::exists(Manifest::trace_in(folder, run.id)))
      continue;
    Trace trace;
    try {
      trace = read_run(folder, manifest, run).trace;
    } catch (const InputError& error) {
      damage.emplace_back(error.what());
      continue;
    }
    if (check_spelling && !is_spelled_by(model, trace)) {
      throw InputError(fmt::format(
          "{} holds results of {}, whose tokenizer has changed since; put it back as it was, or "
          "choose another --out",
          folder.string(), model.info().name));
    }
    finished.insert(run.id);
  }
}

}  // namespace tauloop::study
