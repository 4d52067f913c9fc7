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
  if (const ConfigArguments& given = arguments.config; given.source || !given.overrides.empty()) {
    // The file is read only once, since it may be a pipe.
    internal::Node document =
        given.source ? internal::load_config_document(*given.source, {}) : internal::Node{};
    for (const std::string& assignment : given.overrides)
      internal::apply_override(document, assignment);
    const Config checked(document, {});
    for (const std::string& warning : checked.warnings()) note("warning: " + warning);
    options.config = std::move(document);
  }
  server::serve(options, {note, stop_if_interrupted});
}

}  // namespace tauloop::cli
