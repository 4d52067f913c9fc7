#include "arguments.hpp"
#include "bindings.hpp"
#include "vocabulary.hpp"

#include <tauloop/internal/keys.hpp>
#include <tauloop/internal/node.hpp>
#include <tauloop/io/strings.hpp>

namespace tauloop::python {
namespace {

/// The keys that a config's text sets, each with the keys under it.
nb::dict keys_in(const std::string& yaml) {
  nb::dict keys;
  for (const internal::Node& entry : internal::parse_yaml(yaml, "config").children) {
    nb::list options;
    for (const internal::Node& option : entry.children)
      options.append(internal::lower_case(option.key));
    keys[internal::lower_case(entry.key).c_str()] = options;
  }
  return keys;
}

}  // namespace

void bind_config(nb::module_& module) {
  nb::class_<LazyVocabulary>(module, "_Vocabulary")
      .def(nb::init<nb::handle, bool>(), "texts"_a, "may_fail"_a = false);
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
      .def_static("_json_of_saved",
                  [](const nb::bytes& saved) { return Config::of_saved(span_of(saved)).json(); })
      .def_static("_keys_in", &keys_in)
      .def_static("_maps_tokens", [](const std::string& key) { return internal::maps_tokens(key); })
      .def_prop_ro("seed",
                   [](const Config& self) {
                     return self.has_seed() ? std::optional(self.seed().value) : std::nullopt;
                   })
      .def("_warnings", &Config::warnings)
      .def("to_json", &Config::json)
      .def("explain", &Config::explanation);
}

}  // namespace tauloop::python
