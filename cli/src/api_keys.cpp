#include "api_keys.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <optional>
#include <sstream>

namespace tauloop::cli {
namespace {

using Keys = std::vector<std::string>;

constexpr std::size_t most_key_file_bytes = 1 << 20;

std::optional<std::string> variable_named(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? std::optional<std::string>(value) : std::nullopt;
}

/// Each is trimmed, and the empty ones are left out.
std::vector<std::string> parts_between(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!internal::trimmed(part).empty()) parts.emplace_back(internal::trimmed(part));
  }
  return parts;
}

Keys keys_in_list(const std::string& list, const char* source) {
  Keys keys = parts_between(list, ',');
  if (keys.empty())
    throw InputError(fmt::format("{} is empty; give a key, or leave it out", source));
  // To llama-server, such a key is quoted as in CSV.
  if (std::ranges::any_of(keys, [](const std::string& key) { return key.front() == '"'; }))
    throw InputError(fmt::format("{} has a key in quotes; put that in an --api-key-file", source));
  return keys;
}

Keys keys_in_file(const std::string& path) {
  Keys keys = parts_between(internal::read_text(path, most_key_file_bytes), '\n');
  std::erase_if(keys, [](const std::string& line) { return line.front() == '#'; });
  if (keys.empty()) throw InputError(path + " has no API key; write one on each line");
  return keys;
}

/// llama-server reads these files by itself, but a key there would guard only its private socket.
void require_no_key_in_config_files() {
  namespace fs = std::filesystem;
  const fs::path own =
      variable_named("XDG_CONFIG_HOME").value_or(variable_named("HOME").value_or("") + "/.config");
  for (const fs::path& folder : {fs::path("/etc"), own}) {
    const fs::path path = folder / "llama.cpp/config.ini";
    if (std::error_code ignored; !fs::exists(path, ignored)) continue;
    for (const std::string& line :
         parts_between(internal::read_text(path, most_key_file_bytes), '\n')) {
      std::string name = internal::lower_case(line.substr(0, line.find_first_of("=#;[")));
      std::ranges::replace(name, '_', '-');
      if (name.find("api-key") == name.npos) continue;
      throw InputError(path.string() +
                       " sets an API key, which tauloop serve does not take from there; give it "
                       "with --api-key or --api-key-file too");
    }
  }
}

}  // namespace

Keys api_keys_of(const ServeArguments& arguments) {
  Keys keys;
  if (arguments.api_key) {
    keys = keys_in_list(*arguments.api_key, "--api-key");
  } else if (const auto own = variable_named("TAULOOP_API_KEY")) {
    keys = {*own};
  } else if (const auto list = variable_named("LLAMA_API_KEY")) {
    keys = keys_in_list(*list, "LLAMA_API_KEY");
  }
  if (const auto file = arguments.api_key_file ? arguments.api_key_file
                                               : variable_named("LLAMA_ARG_API_KEY_FILE"))
    std::ranges::move(keys_in_file(*file), std::back_inserter(keys));
  if (keys.empty()) require_no_key_in_config_files();
  return keys;
}

}  // namespace tauloop::cli
