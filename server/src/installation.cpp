#include "installation.hpp"

#include <tauloop/core/error.hpp>

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace tauloop::server {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

/// The file that this code was loaded from: the native command, or the Python package's module.
fs::path own_file() {
  static const char in_own_file = 0;
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(&in_own_file, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool is_main_program = map == nullptr || *map->l_name == 0;
  return fs::canonical(is_main_program ? "/proc/self/exe" : map->l_name);
}

}  // namespace

fs::path find_llama_server(const std::string& given) {
  const std::string name = given.empty() ? "llama-server" : given;
  if (!given.empty() && is_program(given)) return fs::absolute(given);
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr && name.find('/') == name.npos ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && is_program(fs::path(folder) / name))
      return fs::absolute(fs::path(folder) / name);
  }
  throw InputError(fmt::format(
      "{}. It is part of llama.cpp. Install that with\n"
      "  conda install -c conda-forge llama.cpp\n"
      "or unpack a Linux release from github.com/ggml-org/llama.cpp, and give its place with\n"
      "  --llama-server PATH",
      given.empty() ? "there is no llama-server on the PATH"
                    : fmt::format("--llama-server '{}' is not a program that can be run", given)));
}

fs::path find_plugin() {
  const fs::path name = "libtauloop_plugin.so";
  const fs::path folder = own_file().parent_path();
  const fs::path installed = (folder / TAULOOP_PLUGIN_FOLDER / name).lexically_normal();
  for (const fs::path& path : {folder / name, installed}) {
    if (fs::exists(path)) return path;
  }
  throw Error(fmt::format(
      "the plug-in for llama-server is missing: it must be beside tauloop, in {}, or at {}",
      folder.string(), installed.string()));
}

}  // namespace tauloop::server
