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
  for (const char* ending : {".json", ".yaml", ".yml", ".txt", ".settings", "modelfile", ".gguf",
                             ".ini", ".sh", ".bat"}) {
    if (name.ends_with(ending)) return false;
  }
  return source.is_relative() && !source.string().starts_with('.') &&
         std::distance(source.begin(), source.end()) <= 2;
}

/// Such as "llama-server --temp 0.7", unless a file has that name.
bool is_command_line(const std::string& source) {
  std::error_code unusable;
  return source.find(" -") != source.npos && source.find("llama") != source.npos &&
         !std::filesystem::exists(source, unusable);
}

bool is_gguf_file(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path)) return false;  // A pipe can be read only once.
  std::string start(4, ' ');
  internal::open_file(path).read(start.data(), std::ssize(start));
  return internal::is_gguf(start);
}

internal::Imported read(const ImportArguments& arguments) {
  const internal::ImportOptions options{arguments.engine, arguments.section};
  if (is_command_line(arguments.source))
    return internal::import_settings(arguments.source, "the command line", options);
  std::filesystem::path path = arguments.source;
  if (names_a_model(path)) {
    path = model_file({.name = arguments.source, .revision = arguments.revision},
                      "generation_config.json", progress_bar());
  }
  if (is_gguf_file(path)) {
    std::ifstream file = internal::open_file(path);
    return internal::import_gguf(file, path.string(), options);
  }
  return internal::import_settings(internal::read_text(path, internal::max_document_bytes),
                                   path.string(), options);
}

}  // namespace

void import_from(const ImportArguments& arguments) {
  const internal::Imported imported = read(arguments);
  for (const std::string& loss : imported.losses)
    note(fmt::format("warning: not honoured: {}", loss));
  if (arguments.strict && !imported.losses.empty())
    throw InputError("the config would not sample as the source did, and --strict was given");
  print(imported.yaml);
}

}  // namespace tauloop::cli
