#include "subcommands.hpp"

#include "api_keys.hpp"

#include <tauloop/internal/presets.hpp>

namespace tauloop::cli {

void serve(const ServeArguments& arguments) {
  server::Options options = arguments.options;
  options.api_keys = api_keys_of(arguments);
  // The file is read only once, since it may be a pipe.
  const ConfigArguments& given = arguments.config;
  if (given.source) options.config = internal::load_config_document(*given.source, {});
  for (const std::string& assignment : given.overrides)
    internal::apply_override(options.config, assignment);
  warn_about(Config(options.config, {}));
  server::serve(options, {note, stop_if_interrupted});
}

}  // namespace tauloop::cli
