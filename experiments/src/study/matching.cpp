#include "study/matching.hpp"

#include "study/search.hpp"
#include "study/stored_runs.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/manifest.hpp>
#include <tauloop/experiments/statistics.hpp>
#include <tauloop/models/trace.hpp>

#include <fmt/core.h>

namespace tauloop::study {
namespace {

/// Pilots have seeds of their own, so that a study's runs are a fair test of the matched value.
constexpr std::uint64_t first_pilot_seed = 1ULL << 62;

/// All that decides a pilot's tokens, apart from its variant, prompt and seed.
std::string conditions_of(const Assignment& shared) {
  std::string conditions = fmt::format("{} {} {}", shared.model.identity(), shared.revision,
                                       static_cast<int>(shared.stop.end_of_text));
  for (const std::string& text : shared.stop.texts) conditions += " " + digest_of(text);
  return conditions;
}

/// Matches with the same settings share pilots, whatever their names and targets, so each tuning
/// needs pilots of its own. The first adds nothing, so that stored pilots keep their names.
std::string tuned_settings(const Variant& variant, const std::string& value) {
  std::string settings = variant.settings(value);
  for (const auto& [part, tuning] : tunings_of(variant.recipe(value).config)) {
    if (tuning > 1) settings += fmt::format(" {} {}", part, tuning);
  }
  return settings;
}

/// Pilots are spread over all the prompts, since a data set is often sorted by kind or by length.
std::size_t prompt_of(std::size_t pilot, const Variant& variant, const Match& match) {
  const std::size_t prompts = variant.prompts.size();
  const auto pilots = static_cast<std::size_t>(match.pilots);
  return variant.prompts[prompts > pilots ? pilot * prompts / pilots : pilot % prompts];
}

void remove_if_damaged(const PendingRun& run, const StopRules& rules,
                       std::span<const Token> end_of_text) {
  if (!std::filesystem::exists(run.trace)) return;
  try {
    read_generated(run.trace, run.variant->tokens, rules, end_of_text);
  } catch (const InputError&) {
    std::filesystem::remove(run.trace);
  }
}

}  // namespace

std::map<std::size_t, std::string> find_matches(
    const std::map<std::size_t, const Variant*>& variants, const Study& study,
    const Assignment& shared, std::span<const Token> end_of_text,
    const std::filesystem::path& folder,
    const std::function<void(std::vector<PendingRun>)>& execute) {
  const std::string model = conditions_of(shared);
  std::map<std::size_t, Search> searches;
  for (const auto& [key, variant] : variants) searches.emplace(key, variant->match.value());
  std::filesystem::create_directories(folder);
  for (std::size_t round = 0; round < Search::rounds; ++round) {
    std::vector<PendingRun> pending;
    std::vector<std::size_t> owners;
    for (const auto& [key, search] : searches) {
      const Variant& variant = *variants.at(key);
      const std::string settings = tuned_settings(variant, search.value());
      for (std::size_t pilot = 0; pilot < static_cast<std::size_t>(search.match().pilots);
           ++pilot) {
        const std::size_t prompt = prompt_of(pilot, variant, search.match());
        const std::string id =
            digest_of(fmt::format("{} {} {} {} {} {}", model, settings, variant.tokens, pilot,
                                  prompt, study.prompts[prompt].identity()));
        pending.push_back(
            {folder / (id + ".jsonl"), &variant, search.value(), prompt, first_pilot_seed + pilot});
        owners.push_back(key);
      }
    }
    for (const PendingRun& run : pending) remove_if_damaged(run, shared.stop, end_of_text);
    execute(pending);
    std::map<std::size_t, std::vector<double>> measured;
    for (std::size_t i = 0; i < pending.size(); ++i)
      measured[owners[i]].push_back(
          mean(read_trace(pending[i].trace).column(&Step::surprise_bits)));
    for (auto& [key, search] : searches) search.record(mean(measured[key]));
  }
  std::map<std::size_t, std::string> values;
  for (const auto& [key, search] : searches) values[key] = search.value();
  return values;
}

}  // namespace tauloop::study
