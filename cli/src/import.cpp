#include "subcommands.hpp"
#include "terminal.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/import.hpp>
#include <tauloop/io/files.hpp>

#include <fmt/core.h>

namespace tauloop::cli {
namespace {

/// A folder, or owner/name where nothing of that name is here and it does not look like a file's.
bool names_a_model(const std::filesystem::path& source) {
  std::error_code unusable;
  if (std::filesystem::exists(source, unusable)) return std::filesystem::is_directory(source);
  const std::string name = internal::lower_case(source.filename().string());
  for (const char* ending : {".json", ".yaml", ".yml", ".txt", ".settings", "modelfile"}) {
    if (name.ends_with(ending)) return false;
  }
  return source.is_relative() && !source.string().starts_with('.') &&
         std::distance(source.begin(), source.end()) <= 2;
}

}  // namespace

void import_from(const ImportArguments& arguments) {
  std::filesystem::path path = arguments.source;
  if (names_a_model(path)) {
    path = model_file({.name = arguments.source, .revision = arguments.revision},
                      "generation_config.json", progress_bar());
  }
  const internal::Imported imported = internal::import_settings(
      internal::read_text(path, internal::max_document_bytes), path.string(), arguments.engine);
  for (const std::string& loss : imported.losses)
    note(fmt::format("warning: not honoured: {}", loss));
  if (arguments.strict && !imported.losses.empty())
    throw InputError("the config would not sample as the source did, and --strict was given");
  print(imported.yaml);
}

}  // namespace tauloop::cli
