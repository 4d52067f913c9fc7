// Tells which engine a file is from, and writes what it comes to.

#include <tauloop/internal/import.hpp>

#include "saved.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/error.hpp>

#include <fmt/format.h>

#include <filesystem>

namespace tauloop::internal {
namespace {

using namespace importing;

/// The engine that a file's kind or its marks point to, unless they point to none or to several.
std::string engine_of(const Entries& entries, const std::string& origin, bool yaml) {
  if (entries.contains("transformers_version")) return "transformers";
  if (yaml) return "textgen";
  Names marked;
  for (const Node& engine : at(table(), "engines").children) {
    if (at(engine, "file").text == lower_case(std::filesystem::path(origin).filename().string()))
      return engine.key;
    if (std::ranges::any_of(texts_of(at(engine, "marks")),
                            [&](const std::string& mark) { return entries.contains(mark); }))
      marked.push_back(engine.key);
  }
  return marked.size() == 1 ? marked[0] : "";
}

bool has_a_setting(const Entries& entries) {
  return std::ranges::any_of(at(table(), "spellings").children, [&](const Node& setting) {
    return std::ranges::any_of(setting.children,
                               [&](const Node& name) { return entries.contains(name.text); });
  });
}

/// Engines agree on little but greedy decoding.
Conversion common_conversion(const Entries& entries, const std::string& origin) {
  std::optional<Conversion> common;
  for (const Node& engine : at(table(), "engines").children) {
    Conversion made = convert({entries, engine});
    if (common && (common->config != made.config || common->losses != made.losses)) {
      throw InputError(
          fmt::format("{} does not tell which engine it was used with, and they would sample it "
                      "differently; add --from with one of {}",
                      origin, fmt::join(engine_names(), ", ")));
    }
    common = std::move(made);
  }
  return common.value();
}

std::string in_flow(const Json& value, bool quoted) {
  if (value.is_string()) return quoted ? dumped(value) : value.get<std::string>();
  if (!value.is_array()) return dumped(value);
  Names entries;
  for (const Json& entry : value) entries.push_back(in_flow(entry, quoted));
  return fmt::format("[{}]", fmt::join(entries, ", "));
}

/// Only tokens' texts come from the file, and they are quoted.
std::string yaml_of(const Json& config) {
  std::string yaml;
  for (const auto& [key, value] : config.items()) {
    yaml += key + (value.is_object() ? ":\n" : ": " + in_flow(value, false) + "\n");
    if (!value.is_object()) continue;
    for (const auto& [name, inner] : value.items()) {
      const bool text = key == "logit_bias" && !parse_number<std::uint32_t>(name);
      yaml += fmt::format("  {}: {}\n", text ? dumped(name) : name,
                          inner == "-inf" ? "-.inf" : in_flow(inner, name == "breakers"));
    }
  }
  return yaml;
}

}  // namespace

Imported import_settings(std::string_view text, const std::string& origin,
                         const std::string& engine) {
  std::string name = engine.empty() ? "" : engine_named(engine).key;
  const std::string extension = lower_case(std::filesystem::path(origin).extension().string());
  const bool named_yaml = extension == ".yaml" || extension == ".yml";
  const bool modelfile = is_modelfile(text);
  const bool json = looks_like_json(text) && !named_yaml;
  const Node document = modelfile ? parse_modelfile(text, origin)
                        : json    ? parse_json(text, origin)
                                  : parse_yaml(text, origin);
  if (document.kind != Node::Kind::map)
    document.fail(
        "these are not saved settings: expected JSON, YAML or a Modelfile, with keys and values, "
        "in UTF-8");
  const Entries entries = entries_in(document);
  if (entries.contains("controller") || entries.contains("compose") ||
      entries.contains("penalties"))
    document.fail("this is a tauloop config already; pass it as --config");
  if (name.empty())
    name = modelfile ? "ollama" : engine_of(entries, origin, !json && extension != ".json");
  if (engine.empty() && (name.empty() || name == "textgen") && !has_a_setting(entries))
    document.fail("it holds no sampler's settings; for an engine's defaults, add --from");

  const Conversion made =
      name.empty() ? common_conversion(entries, origin) : convert({entries, engine_named(name)});
  std::string yaml =
      name.empty() ? "# Imported. Every engine samples these settings alike.\n"
                   : fmt::format("# Imported from {}, with its defaults for what was not saved.\n",
                                 at(engine_named(name), "title").text);
  for (const std::string& note : name.empty() ? Names() : made.notes) yaml += "# " + note + "\n";
  for (const std::string& loss : made.losses) yaml += "# Not honoured: " + loss + "\n";
  yaml += "version: 1\n" + yaml_of(made.config) +
          "# A tau does not carry between feedback kinds: other engines aim at the surprise after "
          "the cut\n"
          "# (sampled), and tauloop by default at the text's cross-entropy (model). To find the "
          "tau of\n"
          "# these settings, run: tauloop calibrate --config THIS_FILE --prompt TEXT\n";
  try {
    Config::parse(yaml);
  } catch (const InputError& error) {
    const std::string cause = error.what();
    throw InputError(origin + " cannot be imported" + cause.substr(cause.find(": ")));
  }
  return {yaml, made.losses};
}

}  // namespace tauloop::internal
