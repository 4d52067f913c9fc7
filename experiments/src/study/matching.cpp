#include "study/matching.hpp"

#include "study/search.hpp"

#include <tauloop/experiments/manifest.hpp>
#include <tauloop/experiments/statistics.hpp>
#include <tauloop/experiments/trace.hpp>

#include <fmt/core.h>

namespace tauloop::study {
namespace {

/// Pilots have seeds of their own, so that a study's runs are a fair test of the matched value.
constexpr std::uint64_t first_pilot_seed = 1ULL << 62;

}  // namespace

std::map<std::size_t, std::string> find_matches(
    const std::map<std::size_t, const Variant*>& variants, const Study& study,
    const std::string& model, const std::filesystem::path& folder,
    const std::function<void(std::vector<Order>)>& execute) {
  std::map<std::size_t, Search> searches;
  for (const auto& [key, variant] : variants) searches.emplace(key, variant->match.value());
  std::filesystem::create_directories(folder);
  for (std::size_t round = 0; round < Search::rounds; ++round) {
    std::vector<Order> orders;
    std::vector<std::size_t> owners;
    for (const auto& [key, search] : searches) {
      const Variant& variant = *variants.at(key);
      const std::string settings = variant.settings(search.value());
      for (std::size_t pilot = 0; pilot < static_cast<std::size_t>(search.match().pilots);
           ++pilot) {
        const std::size_t prompt = variant.prompts[pilot % variant.prompts.size()];
        const std::string id =
            digest_of(fmt::format("{} {} {} {} {} {}", model, settings, variant.tokens, pilot,
                                  prompt, study.prompts[prompt].text));
        orders.push_back(
            {folder / (id + ".jsonl"), &variant, search.value(), prompt, first_pilot_seed + pilot});
        owners.push_back(key);
      }
    }
    execute(orders);
    std::map<std::size_t, std::vector<double>> measured;
    for (std::size_t i = 0; i < orders.size(); ++i)
      measured[owners[i]].push_back(mean(read_trace(orders[i].trace).column(&Step::surprise_bits)));
    for (auto& [key, search] : searches) search.record(mean(measured[key]));
  }
  std::map<std::size_t, std::string> values;
  for (const auto& [key, search] : searches) values[key] = search.value();
  return values;
}

}  // namespace tauloop::study
