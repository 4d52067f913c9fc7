#include "core.hpp"
#include "vocabulary.hpp"

#include <tauloop/internal/node.hpp>

namespace tauloop::python {

Config config_from(nb::handle config) {
  if (nb::isinstance<Config>(config)) return nb::cast<const Config&>(config);
  return nb::cast<const Config&>(call_helper("tauloop._config", "as_config", config));
}

Config restored_config(const std::string& json) { return {internal::parse_own_json(json), {}}; }

Distribution distribution_named(const std::string& key, const std::string& name) {
  if (name != "model" && name != "sampled")
    throw InputError(key + " is '" + name + "', but must be 'model' or 'sampled'");
  return name == "model" ? Distribution::model : Distribution::sampled;
}

Seed seed_from(const Config& config, nb::handle seed, std::uint64_t stream) {
  if (seed.is_none()) return {config.seed().value, stream};
  if (seed.equal(nb::int_(-1))) return {Seed::random().value, stream};
  std::uint64_t value = 0;
  if (!nb::try_cast(seed, value))
    throw InputError("seed must be a whole number from 0 to 2^64 - 1, or -1 for a random one");
  return {value, stream};
}

void bind_config(nb::module_& module) {
  nb::class_<LazyVocabulary>(module, "_Vocabulary").def(nb::init<nb::handle>());
  nb::class_<Config>(module, "Config")
      .def("__init__", [](Config* place,
                          const std::string& json) { new (place) Config(restored_config(json)); })
      .def("__init__",
           [](Config* place, const nb::bytes& source, bool is_name,
              const Config::Overrides& overrides) {
             const std::string text(source.c_str(), source.size());
             new (place)
                 Config(is_name ? Config::load(text, overrides) : Config::parse(text, overrides));
           })
      .def_static("presets", &Config::presets)
      .def_static("_preset",
                  [](const std::string& name) { return std::string(Config::preset(name)); })
      .def_prop_ro("seed",
                   [](const Config& self) {
                     return self.has_seed() ? std::optional(self.seed().value) : std::nullopt;
                   })
      .def("_warnings", &Config::warnings)
      .def("to_json", &Config::json)
      .def("explain", &Config::explanation);
}

}  // namespace tauloop::python
