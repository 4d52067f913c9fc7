#include "backends/installation.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>
#include <unistd.h>

#ifdef __linux__
#include <dlfcn.h>
#include <link.h>
#endif

namespace tauloop::server {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

fs::path find_program(const std::string& name) {
  for (const fs::path folder : internal::split(internal::environment("PATH"), ':')) {
    if (is_program(folder / name)) return folder / name;
  }
  return {};
}

}  // namespace

std::vector<std::string> find_llama_server(const std::string& given) {
  fs::path program = is_program(given) ? fs::path(given) : find_program(given);
  // llama.cpp's installer brings one program, with the server as a subcommand.
  for (const char* name : {"llama-server", "llama"}) {
    if (given.empty() && program.empty()) program = find_program(name);
  }
  if (program.filename() == "llama") return {fs::absolute(program).string(), "serve"};
  if (!program.empty()) return {fs::absolute(program).string()};
  throw InputError(fmt::format(
      "{}. It is part of llama.cpp. Unpack a release from github.com/ggml-org/llama.cpp, and give "
      "its place with\n"
      "  --llama-server PATH\n"
      "For a server that is already running, such as Ollama, use --upstream URL",
      given.empty() ? "there is no llama-server on the PATH"
                    : fmt::format("--llama-server '{}' is not a program that can be run", given)));
}

#ifdef __linux__

std::vector<fs::path> find_plugin() {
  // This code is in the native command, or in the Python package's module.
  static const char in_own_file = 0;
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(&in_own_file, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool is_main_program = map == nullptr || *map->l_name == 0;
  const fs::path folder =
      fs::canonical(is_main_program ? "/proc/self/exe" : map->l_name).parent_path();

  const fs::path name = "libtauloop_plugin.so";
  const fs::path installed = (folder / TAULOOP_PLUGIN_FOLDER / name).lexically_normal();
  for (const fs::path& path : {folder / name, installed}) {
    if (!fs::exists(path)) continue;
    // In a build with a sanitizer, its library has to be loaded before any other.
    const fs::path sanitizer = TAULOOP_SANITIZER_LIBRARY;
    return sanitizer.empty() ? std::vector{path} : std::vector{sanitizer, path};
  }
  throw Error(fmt::format(
      "the plug-in for llama-server is missing: it must be beside tauloop, in {}, or at {}",
      folder.string(), installed.string()));
}

#else

std::vector<fs::path> find_plugin() { return {}; }

#endif

}  // namespace tauloop::server
