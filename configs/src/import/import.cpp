// Tells which engine a file is from, and writes what it comes to.

#include <tauloop/internal/import.hpp>

#include "formats.hpp"
#include "saved.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/error.hpp>

#include <fmt/format.h>

#include <filesystem>
#include <sstream>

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

/// Engines agree on little but greedy decoding.
Conversion common_conversion(const Entries& entries, const std::string& origin) {
  std::optional<Conversion> common;
  for (const Node& engine : at(table(), "engines").children) {
    if (engine.find("always_marked") != nullptr) continue;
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

Source source_in(std::string_view text, const std::string& origin) {
  const std::string extension = lower_case(std::filesystem::path(origin).extension().string());
  const bool json = looks_like_json(text) && extension != ".yaml" && extension != ".yml";
  Node document = json ? parse_json(text, origin) : parse_yaml(text, origin);
  if (std::optional<Source> preset = read_lm_studio(document)) return *std::move(preset);
  return {.document = std::move(document), .is_yaml = !json && extension != ".json"};
}

Imported imported_from(const Source& source, const std::string& origin,
                       const ImportOptions& options) {
  const Node& document = source.document;
  if (document.kind != Node::Kind::map &&
      (document.children.empty() || document.children[0].kind != Node::Kind::map))
    document.fail(
        "these are not saved settings: expected JSON, YAML, a Modelfile, a llama-server command "
        "line or preset file, in UTF-8, or a GGUF file");
  const Entries entries = entries_in(document, options.section);
  if (document.find("controller") != nullptr || document.find("compose") != nullptr ||
      document.find("penalties") != nullptr)
    document.fail("this is a tauloop config already; pass it as --config");
  std::string name = options.engine.empty() ? source.engine : engine_named(options.engine).key;
  if (name.empty()) name = engine_of(entries, origin, source.is_yaml);
  const bool needs_a_setting = name.empty() || name == "textgen" || source.needs_a_setting;
  if (options.engine.empty() && needs_a_setting && !entries.has_a_setting()) {
    document.fail(entries.unread_keys.empty()
                      ? "it holds no sampler's settings; for an engine's defaults, add --from"
                      : "no settings could be read, but see " + entries.unread_keys[0]);
  }

  Conversion made =
      name.empty() ? common_conversion(entries, origin) : convert({entries, engine_named(name)});
  made.notes.insert(made.notes.end(), source.notes.begin(), source.notes.end());
  made.losses.insert(made.losses.end(), source.losses.begin(), source.losses.end());
  std::string yaml = "# Imported. Every engine samples these settings alike.\n";
  if (!name.empty()) {
    yaml =
        fmt::format("# Imported from {} ({}), with its defaults for what was not saved.\n",
                    at(engine_named(name), "title").text, at(engine_named(name), "version").text);
    for (const std::string& note : made.notes) yaml += "# " + note + "\n";
  }
  if (!made.left_out.empty())
    yaml += fmt::format("# Left out, since the engine did not apply them either: {}\n",
                        fmt::join(made.left_out, ", "));
  for (const std::string& loss : made.losses) yaml += "# Not honoured: " + loss + "\n";
  yaml += "version: 1\n" + yaml_of(made.config);
  yaml +=
      "# If you use a controller: other engines measure surprise after truncation (feedback: "
      "sampled),\n"
      "# and tauloop by default before it, so the same tau gives different text. To find the tau "
      "that\n"
      "# matches these settings, run: tauloop calibrate --config THIS_FILE --prompt TEXT\n";
  try {
    Config::parse(yaml);
  } catch (const InputError& error) {
    const std::string cause = error.what();
    throw InputError(origin + " cannot be imported" + cause.substr(cause.find(": ")));
  }
  return {yaml, made.losses};
}

}  // namespace

Imported import_settings(std::string_view text, const std::string& origin,
                         const ImportOptions& options) {
  if (is_gguf(text)) {
    std::istringstream file{std::string(text)};
    return import_gguf(file, origin, options);
  }
  if (is_modelfile(text))
    return imported_from({parse_modelfile(text, origin), "ollama"}, origin, options);
  // A systemd unit begins with a bracket, as a list of JSON does.
  const bool json = looks_like_json(text) && text.find("\n[Service]") == text.npos &&
                    !text.starts_with("[Service]");
  if (const auto command = json ? std::nullopt : read_command_line(text, origin))
    return imported_from(*command, origin, options);
  if (const auto presets = read_server_presets(text, origin, options.section))
    return imported_from(*presets, origin, {options.engine});
  return imported_from(source_in(text, origin), origin, options);
}

ImportedRequest import_request(const Node& fields) {
  const Entries entries = entries_in(fields, "");
  Conversion made = convert({entries, engine_named("llama.cpp")});
  return {to_node(made.config, "the request"), std::move(made.losses)};
}

Imported import_gguf(std::istream& file, const std::string& origin, const ImportOptions& options) {
  return imported_from(read_gguf(file, origin), origin, options);
}

}  // namespace tauloop::internal
