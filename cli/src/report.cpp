#include "subcommands.hpp"
#include "terminal.hpp"

#include <tauloop/experiments/manifest.hpp>
#include <tauloop/experiments/report.hpp>
#include <tauloop/experiments/results_folder.hpp>

namespace tauloop::cli {

void report_on(const std::filesystem::path& folder) {
  const std::vector<std::string> notices = write_report(folder, progress_bar());
  clear_progress();
  for (const std::string& notice : notices) note(notice);
  print((folder / "report.html").string() + "\n");
}

void report(const ReportArguments& arguments) {
  Manifest::read(arguments.folder);  // Before the lock, which would make the folder.
  const auto lock = lock_results(arguments.folder);
  report_on(arguments.folder);
}

}  // namespace tauloop::cli
