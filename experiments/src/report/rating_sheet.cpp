#include "report/markup.hpp"
#include "report/ratings.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/report.hpp>
#include <tauloop/internal/settings.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

namespace tauloop {

using namespace report;

std::string rating_sheet(const std::filesystem::path& folder, const SheetOptions& options) {
  constexpr int papers_length = 300;
  constexpr std::size_t most_texts = 200;

  const Results results(folder);
  std::set<int> lengths;
  std::set<std::string> names;
  for (const Arm& arm : results.arms) {
    lengths.insert(arm.tokens);
    names.insert(arm.sampler);
  }
  for (const std::string& name : options.samplers) {
    if (!names.contains(name))
      throw InputError(fmt::format("the study has no sampler '{}'{}", name,
                                   internal::suggestion(name, {names.begin(), names.end()})));
  }
  const auto named = [&](const Arm& arm) {
    return options.samplers.empty() || std::ranges::count(options.samplers, arm.sampler) > 0;
  };
  const bool as_in_paper =
      !results.arms_where([&](const Arm& arm) { return named(arm) && arm.tokens == papers_length; })
           .empty();
  const int tokens = options.tokens.value_or(as_in_paper ? papers_length : results.manifest.tokens);
  Arms arms = results.arms_where(
      [&](const Arm& arm) { return arm.tokens == tokens && named(arm) && !arm.human(); });
  if (arms.empty())
    throw InputError(
        fmt::format("those samplers have no finished runs of {} tokens; --tokens takes one of: {}",
                    tokens, fmt::join(lengths, ", ")));
  for (const Arm* human : results.arms_where([&, model = arms[0]->model](const Arm& arm) {
         return arm.human() && arm.tokens == tokens && arm.model == model;
       })) {
    arms.push_back(human);
  }

  const auto shuffled = [&](const Run* run, const char* purpose) {
    return digest_of(fmt::format("{} {} {}", purpose, options.seed, run->id));
  };
  std::vector<const Run*> chosen;
  for (const Arm* arm : arms) {
    std::vector<const Run*> runs;
    std::set<const Run*> telling;  // A special token in a text would give it away.
    for (const Run& run : arm->runs) {
      runs.push_back(&run);
      if (results.read(run).text().find("<|") != std::string::npos) telling.insert(&run);
    }
    std::ranges::sort(runs, {}, [&](const Run* run) {
      return std::pair(telling.contains(run), shuffled(run, "choice"));
    });
    std::copy_n(runs.begin(), std::min(runs.size(), static_cast<std::size_t>(options.texts)),
                std::back_inserter(chosen));
  }
  if (chosen.size() > most_texts) {
    throw InputError(fmt::format(
        "the sheet would have {} texts, and the limit is {}; choose some with --sampler",
        chosen.size(), most_texts));
  }
  std::ranges::sort(chosen, {}, [&](const Run* run) { return shuffled(run, "order"); });

  nlohmann::json items = nlohmann::json::array();
  for (const Run* run : chosen) {
    items.push_back({{"item", item_of(*run)},
                     {"prompt", results.manifest.prompts[run->prompt].plain_text()},
                     {"text", results.read(*run).text()}});
  }
  const nlohmann::json data{{"sheet", digest_of(items.dump())}, {"items", items}};
  return fill_page("sheet.html", {{"data", script_safe(data.dump())}});
}

}  // namespace tauloop
