#include "report/ratings.hpp"

#include "report/figures.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/files.hpp>
#include <tauloop/internal/json.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <array>
#include <map>
#include <set>

namespace tauloop::report {
namespace {

namespace fs = std::filesystem;

constexpr std::array<const char*, 4> questions{"fluency", "coherence", "quality", "author"};

/// NaN for no answer. The last is 100 for "human" and 0 for "machine".
using Answers = std::array<double, questions.size()>;

/// By rater and item, so that a sheet that was saved twice counts once.
using Ratings = std::map<std::pair<std::string, std::string>, std::pair<std::string, Answers>>;

double answer_to(const nlohmann::json& rating, const std::string& question, const fs::path& path) {
  nlohmann::json answer = rating.value(question, nlohmann::json());
  if (answer.is_string()) answer = internal::lower_case(answer.get<std::string>());
  if (answer.is_null()) return NAN;
  if (question == "author" && (answer == "human" || answer == "machine"))
    return answer == "human" ? 100 : 0;
  if (question != "author" && answer.is_number() && answer >= 1 && answer <= 7)
    return answer.get<double>();
  throw InputError(
      fmt::format("{}: {} is {}, but must be {}", path.string(), question, answer.dump(),
                  question == "author" ? R"("human" or "machine")" : "a number from 1 to 7"));
}

void read_file(const fs::path& path, const std::map<std::string, const Run*>& runs,
               Ratings& ratings) try {
  const nlohmann::json file =
      internal::parse_data(internal::read_text(path, 16 << 20), path.string());
  if (file.at("format") != 1)
    throw InputError(fmt::format("{} has format {}, which needs a newer tauloop", path.string(),
                                 file["format"].dump()));
  const auto saved = file.at("saved").get<std::string>();
  for (const nlohmann::json& rating : file.at("ratings")) {
    const auto item = rating.at("item").get<std::string>();
    if (!runs.contains(item))
      throw InputError(fmt::format("{} rates a text that is not in this study; move the file away",
                                   path.string()));
    auto& [when, answers] = ratings[{file.at("rater").get<std::string>(), item}];
    if (saved < when) continue;
    when = saved;
    for (std::size_t i = 0; i < questions.size(); ++i)
      answers[i] = answer_to(rating, questions[i], path);
  }
} catch (const nlohmann::json::exception& error) {
  throw InputError(
      fmt::format("{} is not a file that a rating sheet saved: {}", path.string(), error.what()));
}

}  // namespace

Figure ratings_figure(const Results& results) {
  std::map<std::string, const Run*> runs;
  for (const Arm& arm : results.arms) {
    for (const Run& run : arm.runs) runs[item_of(run)] = &run;
  }
  Ratings ratings;
  std::error_code absent;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(results.folder / "ratings", absent)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && internal::lower_case(entry.path().extension().string()) == ".json")
      read_file(entry.path(), runs, ratings);
  }
  std::map<std::size_t, std::vector<std::pair<double, Answers>>> by_arm;
  std::set<std::string> raters;
  for (const auto& [key, rating] : ratings) {
    const Run& run = *runs.at(key.second);
    by_arm[run.arm].emplace_back(run.measures.cross_entropy, rating.second);
    raters.insert(key.first);
  }

  Figure figure{"ratings", "Ratings against cross-entropy",
                fmt::format("{} ratings from {} saved sheets. Means for each sampler setting, with "
                            "95% bootstrap intervals.",
                            ratings.size(), raters.size())};
  const Arms rated =
      arms_where(results, [&](const Arm& arm) { return by_arm.contains(arm.runs[0].arm); });
  for (std::size_t question = 0; question < questions.size() && !rated.empty(); ++question) {
    const bool author = question + 1 == questions.size();
    Panel panel{author ? "taken for human" : questions[question], cross_entropy_axis,
                author ? "answers (%)" : "rating (1 to 7)"};
    panel.y_range = author ? std::pair(-5.0, 105.0) : std::pair(0.7, 7.3);
    for (const auto& [sampler, arms] : grouped(rated, [](const Arm& arm) { return arm.sampler; })) {
      Series& series = panel.series.emplace_back(Series{sampler, Series::Style::marked_line});
      for (const Arm* arm : arms) {
        std::vector<double> cross_entropies;
        std::vector<double> answers;
        for (const auto& [cross_entropy, given] : by_arm[arm->runs[0].arm]) {
          cross_entropies.push_back(cross_entropy);
          answers.push_back(given[question]);
        }
        const Estimate answer = estimate(answers);
        series.points.push_back({mean(cross_entropies), answer.mean, answer.low, answer.high});
      }
      std::ranges::sort(series.points, {}, &Point::x);
    }
    add_panels(figure, panel);
  }
  return figure;
}

}  // namespace tauloop::report
