#include "backends/model_names.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/error.hpp>
#include <tauloop/internal/keys.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace tauloop::server {
namespace {

bool is_preset(const std::string& name) {
  return std::ranges::count(Config::presets(), internal::lower_case(name)) > 0;
}

}  // namespace

ModelNames::ModelNames(const Json& list) {
  for (const Json& model : field_of(list, "data")) {
    const std::string name = text_at(model, "id");
    if (count_++ == 0) first_ = name;
    by_name_[name] = name;
    for (const Json& alias : field_of(model, "aliases")) {
      if (alias.is_string()) by_name_.emplace(alias, name);
    }
    if (!name.ends_with(".gguf")) continue;
    const std::filesystem::path path(name);
    by_name_.emplace(path.filename(), name);
    by_stem_.emplace(path.stem(), name);
  }
}

/// Clients that were set up for another server send names such as "qwen3:8b", which llama-server
/// answers to. So beside a stem, only a near miss of a preset's name is an error.
std::optional<ModelNames::Found> ModelNames::find_pair(const std::string& model,
                                                       const std::string& preset) const {
  const bool is_whole = by_name_.contains(model);
  if (!is_whole && !by_stem_.contains(model)) return std::nullopt;
  if (!is_whole && !is_preset(preset) && internal::suggestion(preset, Config::presets()).empty())
    return std::nullopt;
  try {
    Config::preset(preset);
  } catch (const InputError& error) {
    throw RequestError(404, fmt::format("model '{}': {}", model, error.what()), "model");
  }
  return Found{(is_whole ? by_name_ : by_stem_).at(model), internal::lower_case(preset)};
}

std::optional<ModelNames::Found> ModelNames::find(const std::string& name) const {
  if (by_name_.contains(name)) return Found{by_name_.at(name)};
  const std::size_t first = name.find(':');
  if (first == name.npos) {
    if (count_ == 1 && is_preset(name)) return Found{first_, internal::lower_case(name)};
    return std::nullopt;
  }
  if (auto found = find_pair(name.substr(first + 1), name.substr(0, first))) return found;
  const std::size_t last = name.rfind(':');
  return find_pair(name.substr(0, last), name.substr(last + 1));
}

void list_presets(Json& list) {
  for (const char* form : {"data", "models"}) {  // OpenAI's, and Ollama's.
    if (!field_of(list, form).is_array()) continue;
    const Json models = list[form];
    for (const Json& model : models) {
      for (const char* preset : {"balanced", "creative", "precise", "mirostat_v2"}) {
        Json entry = model;
        for (const char* key : {"id", "name", "model"}) {
          if (entry.contains(key)) entry[key] = fmt::format("{}:{}", preset, text_at(model, key));
        }
        if (entry.contains("aliases")) entry["aliases"] = Json::array();
        if (entry.contains("can_remove")) entry["can_remove"] = false;
        list[form].push_back(std::move(entry));
      }
    }
  }
}

}  // namespace tauloop::server
