#include "study/own_metrics.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/json.hpp>

#include <fmt/core.h>

namespace tauloop::study {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr int format = 1;

fs::path values_path(const fs::path& folder) { return folder / "metrics.json"; }

/// The fields of tauloop._own_code.Run, but for the trace.
json fields_of(const Manifest& manifest, const Manifest::Run& run, const StoredRun& stored) {
  const StudyPrompt& prompt = manifest.prompts[run.prompt];
  json messages = json::array();
  for (const auto& [role, content] : prompt.conversation())
    messages.push_back({{"role", role}, {"content", content}});
  return {{"prompt", prompt.conversation().back().content},
          {"messages", messages},
          {"reference", prompt.reference},
          {"answers", prompt.answers},
          {"columns", prompt.columns},
          {"sampler", manifest.arms[run.arm].sampler},
          {"text", stored.text()},
          {"finish", stored.reply ? json(name_of(stored.reply->finish)) : json()}};
}

void write(const fs::path& folder, const OwnValues& values) {
  internal::write_file(
      values_path(folder),
      json{{"format", format}, {"values", values.by_key}, {"imports", values.imports}}.dump() +
          "\n");
}

}  // namespace

OwnValues OwnValues::read(const fs::path& folder) {
  const std::string path = values_path(folder).string();
  OwnValues values;
  if (!fs::exists(path)) return values;
  try {
    const json stored = internal::parse_data(internal::read_text(path, 256 << 20), path);
    if (stored.at("format") != format) {
      throw InputError(fmt::format("{} has format {}, which needs a newer tauloop", path,
                                   stored["format"].dump()));
    }
    for (const auto& each : stored.at("values").items())
      values.by_key[each.key()] = each.value().is_null() ? NAN : each.value().get<double>();
    values.imports = stored.value("imports", values.imports);
  } catch (const json::exception& error) {
    throw InputError(
        fmt::format("{} is damaged ({}); delete it, and run the study again", path, error.what()));
  }
  return values;
}

std::string OwnValues::key_of(const Manifest::Metric& metric, const Manifest::Run& run,
                              const json& fields) const {
  const auto found = imports.find(metric.code);
  return digest_of(metric.code + (found != imports.end() ? found->second : "") + run.id +
                   fields.dump());
}

std::vector<std::optional<double>> OwnValues::of(const Manifest& manifest, const Manifest::Run& run,
                                                 const StoredRun& stored) const {
  if (manifest.metrics.empty()) return {};
  const json fields = fields_of(manifest, run, stored);
  std::vector<std::optional<double>> values;
  for (const Manifest::Metric& metric : manifest.metrics) {
    const auto found = by_key.find(key_of(metric, run, fields));
    values.push_back(found != by_key.end() ? std::optional(found->second) : std::nullopt);
  }
  return values;
}

void compute_own_metrics(const Study& study, const Manifest& manifest,
                         const std::vector<MetricFunction>& functions,
                         const RunnerOptions& options) {
  if (functions.empty()) return;
  OwnValues earlier = OwnValues::read(options.folder);
  OwnValues values;
  for (std::size_t i = 0; i < functions.size(); ++i)
    values.imports[manifest.metrics[i].code] = functions[i].imports;
  double done = 0;
  try {
    for (const Manifest::Run& run : manifest.runs) {
      const StoredRun stored = read_run(options.folder, manifest, run);
      const json fields = fields_of(manifest, run, stored);
      for (std::size_t i = 0; i < functions.size(); ++i) {
        const std::string key = values.key_of(manifest.metrics[i], run, fields);
        // An installed module can change unseen, so only a file's values are used again.
        const bool known = !study.metrics[i].source.empty() && earlier.by_key.contains(key);
        const std::string which =
            fmt::format("'{}', prompt {}", manifest.arms[run.arm].label, run.prompt);
        values.by_key[key] =
            known ? earlier.by_key[key]
                  : functions[i].of(json{fields, trace_lines(stored.trace), which}.dump());
      }
      if (options.progress)
        options.progress("computing your metrics", ++done,
                         static_cast<double>(manifest.runs.size()));
    }
  } catch (...) {
    // A metric may be slow, so what was computed is kept.
    values.by_key.merge(earlier.by_key);
    write(options.folder, values);
    throw;
  }
  write(options.folder, values);
}

}  // namespace tauloop::study
