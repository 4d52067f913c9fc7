#include <tauloop/experiments/report.hpp>

#include "report/data_files.hpp"
#include "report/figures/drawing.hpp"
#include "report/figures/figures.hpp"
#include "report/findings.hpp"
#include "report/method.hpp"
#include "report/page.hpp"
#include "report/ratings.hpp"
#include "report/tables.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>

#include <fmt/core.h>

namespace tauloop {
namespace {

namespace fs = std::filesystem;
using namespace report;

/// Every figure that a report can have, with no panels where this study does not support it.
std::vector<Figure> all_figures(const Results& results, const Analysis& analysis) {
  std::vector<Figure> figures{frontier_figure(results, analysis),
                              judge_figure(results, analysis),
                              length_figure(results),
                              settings_figure(results),
                              temperature_figure(results),
                              repetition_figure(results),
                              surprise_figure(results),
                              ratings_figure(results)};
  for (std::size_t group = 0; group < max_outcome_figures; ++group)
    figures.push_back(outcomes_figure(results, analysis, group));
  return figures;
}

void write_tables(const Tables& tables, const fs::path& folder) {
  fs::create_directories(folder);
  const auto write = [&](const std::string& name, const std::vector<Table>& of_a_kind) {
    if (of_a_kind.empty()) {
      for (const char* kind : {".md", ".tex"}) fs::remove(folder / (name + kind));
      return;
    }
    internal::write_file(folder / (name + ".md"), markdown_of(of_a_kind));
    internal::write_file(folder / (name + ".tex"), latex_of(of_a_kind, name));
  };
  write("ranking", tables.ranking);
  write("matched", tables.matched);
  write("measures", tables.measures);
  write("differences", tables.differences);
}

std::vector<std::string> unfinished_work(const Results& results) {
  std::vector<std::string> notices;
  if (results.finished < results.manifest.runs.size()) {
    notices.push_back(fmt::format(
        "warning: only {} of {} runs are finished; 'tauloop experiment' goes on from them",
        results.finished, results.manifest.runs.size()));
  }
  std::size_t unjudged = 0;
  std::ptrdiff_t unmeasured = 0;
  for (const Arm& arm : results.arms) {
    unmeasured += std::ranges::count(arm.runs, true, &Run::lacks_own_metrics);
    if (!arm.judge.empty())
      unjudged += arm.runs.size() - arm.mean_of(column::judge_cross_entropy).runs;
  }
  if (unjudged > 0)
    notices.push_back(
        fmt::format("warning: the judge has not scored {} of the finished runs; 'tauloop "
                    "experiment' has it do so",
                    unjudged));
  if (unmeasured > 0) {
    notices.push_back(
        fmt::format("warning: your own metrics are missing for {} of the finished runs; 'tauloop "
                    "experiment' computes them",
                    unmeasured));
  }
  return notices;
}

}  // namespace

std::vector<std::string> write_report(const fs::path& folder, const Progress& progress) {
  const Results results(folder, progress);
  if (results.finished == 0) throw InputError(folder.string() + " has no finished runs yet");
  const Analysis analysis(results);
  write_data_files(results, analysis);
  const Tables tables(results, analysis);
  write_tables(tables, folder / "tables");

  std::vector<std::string> notices = unfinished_work(results);
  std::ranges::copy(match_warnings(results), std::back_inserter(notices));
  for (const std::string& sentence :
       mixed_tunings_of(results.arms_where([](const Arm& /*arm*/) { return true; })))
    notices.push_back("warning: " + sentence);
  std::vector<Figure> figures = all_figures(results, analysis);
  if (const std::string failure = draw(figures, folder / "figures"); !failure.empty())
    notices.push_back(fmt::format("warning: {}. Once that is mended, run: tauloop report {}",
                                  failure, folder.string()));

  // The user was told of the study's own notices when it was read, but the page's reader was not.
  std::vector<std::string> on_page = notices;
  std::ranges::copy(results.manifest.notices, std::back_inserter(on_page));
  internal::write_file(folder / "report.html",
                       report_page(results, analysis, tables, figures, on_page));
  return notices;
}

}  // namespace tauloop
