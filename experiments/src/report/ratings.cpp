#include "report/ratings.hpp"

#include "report/figures/figures.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/json.hpp>
#include <tauloop/io/strings.hpp>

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

using RatedRuns = std::map<const Run*, std::vector<Answers>>;

/// Several raters of one text do not make it several texts, so each text counts once, by its mean.
Point point_for(const Arm& arm, const RatedRuns& rated, std::size_t question, Scale scale) {
  std::vector<double> cross_entropies;
  std::vector<Observation> texts;
  for (const Run& run : arm.runs) {
    if (!rated.contains(&run)) continue;
    std::vector<double> given;
    for (const Answers& answers : rated.at(&run)) {
      if (!std::isnan(answers[question])) given.push_back(answers[question]);
    }
    cross_entropies.push_back(run.measures[column::cross_entropy]);
    texts.push_back(run.observed(mean(given)));
  }
  return point_at(mean(cross_entropies), estimate(texts, scale));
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
  RatedRuns rated;
  std::set<std::string> raters;
  for (const auto& [key, rating] : ratings) {
    rated[runs.at(key.second)].push_back(rating.second);
    raters.insert(key.first);
  }

  const Arms arms = results.arms_where([&](const Arm& arm) {
    return std::ranges::any_of(arm.runs, [&](const Run& run) { return rated.contains(&run); });
  });
  Figure figure{"ratings", "Ratings against cross-entropy",
                fmt::format("{} ratings from {} saved sheets. Means for each sampler setting, with "
                            "95% intervals over "
                            "its texts where it has several; they are conditional on these raters.",
                            ratings.size(), raters.size())};
  for (std::size_t question = 0; question < questions.size() && !arms.empty(); ++question) {
    const bool author = question + 1 == questions.size();
    const Scale scale = author ? Scale{0, 100} : Scale{1, 7};
    Panel panel{author ? "taken for human" : questions[question],
                {cross_entropy_axis},
                {author ? "answers (%)" : "rating (1 to 7)", {{scale.low, scale.high}}}};
    for (const auto& [sampler, settings] : grouped(arms, sampler_of)) {
      Series& series = panel.series.emplace_back(
          series_for(results, *settings[0], sampler, Series::Style::joined_dots));
      series.reference = false;
      for (const Arm* arm : settings)
        series.points.push_back(point_for(*arm, rated, question, scale));
      std::ranges::sort(series.points, {}, &Point::x);
    }
    add_panels(figure, panel);
  }
  return figure;
}

}  // namespace tauloop::report
