#include "settings.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/import.hpp>
#include <tauloop/internal/node.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tauloop::server {
namespace {

using nlohmann::json;

/// What llama-server's sampler chain reads of a request. It ignores other engines' spellings, which
/// SillyTavern sends too. `seed`, `logit_bias` and `ignore_eos` are left out: they always apply.
constexpr const char* sampling_fields[] = {"temperature",
                                           "top_k",
                                           "top_p",
                                           "min_p",
                                           "typical_p",
                                           "top_n_sigma",
                                           "min_keep",
                                           "dynatemp_range",
                                           "dynatemp_exponent",
                                           "xtc_probability",
                                           "xtc_threshold",
                                           "repeat_penalty",
                                           "repeat_last_n",
                                           "frequency_penalty",
                                           "presence_penalty",
                                           "dry_multiplier",
                                           "dry_base",
                                           "dry_allowed_length",
                                           "dry_penalty_last_n",
                                           "dry_sequence_breakers",
                                           "mirostat",
                                           "mirostat_tau",
                                           "mirostat_eta",
                                           "adaptive_target",
                                           "adaptive_decay",
                                           "samplers"};

bool is_preset(const std::string& name) { return std::ranges::count(Config::presets(), name) > 0; }

/// Throws InputError for a name that is no preset's.
Settings from_preset(const std::string& name, const char* source) {
  return {Config::parse(Config::preset(name)), source, internal::lower_case(name)};
}

Settings from_tauloop_field(const json& field) {
  if (field.is_object())
    return {Config(internal::parse_json(field.dump(), "tauloop"), {}), "tauloop"};
  if (!field.is_string())
    throw InputError("tauloop must be a preset's name, YAML text or an object");
  const auto& text = field.get_ref<const std::string&>();
  if (text.find_first_of(":{#") == text.npos)
    return from_preset(std::string(internal::trimmed(text)), "tauloop");
  return {Config(internal::parse_yaml(text, "tauloop"), {}), "tauloop"};
}

/// A negative seed asks for a random one, and so does 2^32 - 1, which is llama.cpp's -1.
std::optional<std::uint64_t> seed_in(const json& request) {
  const json& seed = field_of(request, "seed");
  if (seed.is_null()) return std::nullopt;
  const double value = seed.is_number() ? seed.get<double>() : NAN;
  if (value != std::floor(value) || (seed.is_number_float() && value >= 0x1p64))
    throw RequestError(400, "seed must be a whole number under 2^64, or -1 for a random one",
                       "seed");
  if (value < 0 || value == 0xFFFFFFFF) return std::nullopt;
  return seed.get<std::uint64_t>();
}

/// The importer's messages begin with a place in the text that it was given, which the client never
/// saw. They go on with the key.
RequestError error_in_fields(const std::string& message) {
  const std::string cause = message.substr(message.find(": ") + 2);
  const char* first_named = "";
  std::size_t first_at = cause.npos;
  for (const char* name : sampling_fields) {
    const std::size_t at = cause.find(name);
    // At one place the later name wins, so "mirostat_tau" is not taken for "mirostat".
    if (at != cause.npos && at <= first_at) std::tie(first_named, first_at) = std::pair(name, at);
  }
  return {400, cause, first_named};
}

}  // namespace

const json& field_of(const json& request, const std::string& name) {
  static const json null;
  const auto found = request.find(name);
  return found != request.end() ? *found : null;
}

std::optional<Settings> SettingsChooser::named_config(const json& request) const {
  const json& field = field_of(request, "tauloop");
  const bool is_blank = field.is_null() || (field.is_string() && field.get<std::string>().empty());
  try {
    if (!is_blank) return from_tauloop_field(field);
  } catch (const InputError& error) {
    throw RequestError(400, error.what(), "tauloop");
  }

  // llama-server answers to any name, and many have a colon, as "qwen3:8b" does. So an unknown
  // suffix is an error only after this model's own name, where it must be a slip.
  const json& model = field_of(request, "model");
  const std::string name = model.is_string() ? model.get<std::string>() : "";
  if (const std::size_t colon = name.rfind(':'); colon != name.npos && name != model_.name) {
    const std::string suffix = name.substr(colon + 1);
    try {
      if (is_preset(internal::lower_case(suffix)) || name.substr(0, colon) == model_.name)
        return from_preset(suffix, "model");
    } catch (const InputError& error) {
      throw RequestError(404, fmt::format("model '{}': {}", name, error.what()), "model");
    }
  }
  if (config_) return Settings{*config_, "config"};
  return std::nullopt;
}

Settings SettingsChooser::own_fields(const json& request) const {
  // The prompt tells the importer that it has a request, and not a front end's saved preset.
  json fields{{"prompt", ""}};
  for (const char* name : sampling_fields) {
    const json& given = field_of(request, name);
    fields[name] = given.is_null() ? field_of(model_.defaults, name) : given;
  }
  const std::string text = fields.dump();
  if (std::optional<Settings> known = imported_->find(text)) return *std::move(known);
  try {
    const internal::Imported imported =
        internal::import_settings(text, "request.json", {"llama.cpp"});
    Settings settings{.config = Config::parse(imported.yaml + "loop_guard: {}\n"),
                      .source = "request",
                      .not_honoured = imported.losses};
    imported_->add(text, settings);
    return settings;
  } catch (const InputError& error) {
    throw error_in_fields(error.what());
  }
}

Settings SettingsChooser::choose(const json& request) const {
  std::optional<Settings> named = named_config(request);
  for (const char* name : sampling_fields) {
    if (named && !field_of(request, name).is_null()) named->set_aside.emplace_back(name);
  }
  Settings settings = named ? *std::move(named) : own_fields(request);

  std::optional<std::uint64_t> seed = seed_in(request);
  const bool has_any_seed = !field_of(request, "seed").is_null() || settings.config.has_seed();
  if (!has_any_seed) seed = seed_in(model_.defaults);
  settings.seed = seed ? *seed : settings.config.seed().value;
  return settings;
}

void SettingsChooser::list_presets(Json& models) const {
  std::vector<std::string> presets = Config::presets();
  // The recommended ones come first, since front ends show the list in order.
  std::stable_partition(presets.begin(), presets.end(), [](const std::string& name) {
    return name == "balanced" || name == "creative" || name == "precise";
  });
  for (const char* list : {"data", "models"}) {  // OpenAI's form, and Ollama's.
    if (!models.contains(list) || !models[list].is_array() || models[list].empty()) continue;
    for (const std::string& preset : presets) {
      Json entry = models[list][0];
      for (const char* key : {"id", "name", "model"}) {
        if (entry.contains(key)) entry[key] = fmt::format("{}:{}", model_.name, preset);
      }
      if (entry.contains("aliases")) entry["aliases"] = Json::array();
      models[list].push_back(std::move(entry));
    }
  }
}

}  // namespace tauloop::server
