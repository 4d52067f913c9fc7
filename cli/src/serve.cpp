#include "subcommands.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/presets.hpp>

#include <cstdlib>

namespace tauloop::cli {
namespace {

/// Someone who has set llama-server's own variable expects a key to be asked for, so it counts too.
std::string api_key_of(const ServeArguments& arguments) {
  if (arguments.api_key) {
    if (arguments.api_key->empty())
      throw InputError("--api-key is empty; give a key, or leave it out");
    return *arguments.api_key;
  }
  for (const char* name : {"TAULOOP_API_KEY", "LLAMA_API_KEY"}) {
    const char* key = std::getenv(name);
    if (key != nullptr && *key != 0) return key;
  }
  return "";
}

}  // namespace

void serve(const ServeArguments& arguments) {
  server::Options options = arguments.options;
  options.api_key = api_key_of(arguments);
  // The file is read only once, since it may be a pipe.
  const ConfigArguments& given = arguments.config;
  if (given.source) options.config = internal::load_config_document(*given.source, {});
  for (const std::string& assignment : given.overrides)
    internal::apply_override(options.config, assignment);
  warn_about(Config(options.config, {}));
  server::serve(options, {note, stop_if_interrupted});
}

}  // namespace tauloop::cli
