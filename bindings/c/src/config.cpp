#include "handle.hpp"

#include <vector>

using namespace tauloop;
using namespace tauloop::c;

const char* tauloop_version(void) { return TAULOOP_VERSION; }

const char* tauloop_status_message(tauloop_status status) {
  if (status == TAULOOP_BAD_INPUT) return "an argument, a config or a saved state is bad";
  if (status == TAULOOP_FAILURE) return "the system or the device failed";
  return describe(static_cast<RowStatus>(status)).data();
}

tauloop_config* tauloop_config_load(const char* path_or_preset) {
  return make_handle<tauloop_config>(
      [&] { return Config::load(given(path_or_preset, "the path")); });
}

tauloop_config* tauloop_config_parse(const char* yaml) {
  return make_handle<tauloop_config>([&] { return Config::parse(given(yaml, "the YAML")); });
}

const char* tauloop_config_error(const tauloop_config* config) { return error_of(config); }

void tauloop_config_free(tauloop_config* config) { delete config; }

tauloop_status tauloop_config_set_vocabulary(tauloop_config* config, const char* const* texts,
                                             const size_t* lengths, int32_t count) {
  const tauloop_status status = call(config, [&](Config& object) {
    std::vector<std::string> vocabulary(
        static_cast<std::size_t>(require_range("count", count, 1, max_vocab_size)));
    for (std::size_t token = 0; token < vocabulary.size(); ++token) {
      const auto text =
          span_of(given(texts, "texts")[token], given(lengths, "lengths")[token], "a text");
      vocabulary[token].assign(text.begin(), text.end());
    }
    object = object.with_vocabulary(vocabulary);
  });
  if (config != nullptr && status != TAULOOP_OK) config->object.reset();
  return status;
}
