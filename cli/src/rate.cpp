#include "subcommands.hpp"
#include "terminal.hpp"

#include <tauloop/experiments/results_folder.hpp>
#include <tauloop/io/files.hpp>

#include <fmt/core.h>

namespace tauloop::cli {

void rate(const RateArguments& arguments) {
  const std::filesystem::path folder = arguments.folder;
  SheetOptions options = arguments.sheet;
  options.seed = static_cast<std::uint64_t>(arguments.seed);
  const std::filesystem::path page = arguments.page.value_or(folder / "rate.html");
  internal::require_no_overwrite({&page, 1}, files_of_results(folder));
  internal::remove_abandoned_partials(page);
  internal::write_file(page, rating_sheet(folder, options));
  std::filesystem::create_directories(folder / "ratings");
  print(page.string() + "\n");
  note(
      fmt::format("Give that page to the raters. Put the files that it saves in {}, then run: "
                  "tauloop report {}",
                  (folder / "ratings").string(), folder.string()));
}

}  // namespace tauloop::cli
