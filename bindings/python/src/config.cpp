#include "core.hpp"

namespace tauloop::python {

Pipeline LazyVocabulary::bind(const Config& config) {
  if (source_.is_none() || !config.needs_vocabulary()) return config.pipeline();
  if (texts_.empty()) {
    std::vector<std::string> texts;
    for (const nb::handle text : source_) {
      const nb::bytes bytes(nb::isinstance<nb::str>(text) ? text.attr("encode")()
                                                          : nb::borrow(text));
      texts.emplace_back(bytes.c_str(), bytes.size());
    }
    texts_ = std::move(texts);
  }
  return config.pipeline().with_vocabulary(texts_);
}

nb::object LazyVocabulary::used() const {
  if (texts_.empty()) return nb::none();
  nb::list texts;
  for (const std::string& text : texts_) texts.append(nb::bytes(text.data(), text.size()));
  return {std::move(texts)};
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
  nb::class_<Config>(module, "Config")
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
