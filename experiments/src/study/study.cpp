#include <tauloop/experiments/study.hpp>

#include "study/reading.hpp"

#include <tauloop/experiments/text.hpp>
#include <tauloop/internal/files.hpp>
#include <tauloop/internal/keys.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace tauloop {
namespace {

namespace fs = std::filesystem;
using internal::Names;
using internal::Node;
using study::entries_of;
using study::text_of;

void require_all_utf8(const Node& node) {
  for (const std::string& text : {node.key, node.text})
    require_utf8(text, node.where + ": the text");
  for (const Node& child : node.children) require_all_utf8(child);
}

std::string optional_text(const Node& map, const std::string& key, const std::string& otherwise) {
  const Node* node = map.find(key);
  if (node == nullptr) return otherwise;

  return text_of(*node, key);
}

/// Reads each entry of a list, and refuses one that stands twice.
template <class Read>
auto read_distinct(const Node& list, const std::string& path, Read read) {
  std::vector<decltype(read(list))> values;
  std::set<decltype(read(list))> seen;
  for (const Node& entry : entries_of(list, path)) {
    values.push_back(read(entry));
    if (!seen.insert(values.back()).second)
      entry.fail(fmt::format("{} is repeated in {}; keep one", values.back(), path));
  }
  return values;
}

ModelOptions read_model(const Node& entry, const std::string& path) {
  ModelOptions model;
  if (entry.kind == Node::Kind::map) {
    const Values values = read_keys(entry, study::model_keys(), path);
    model.revision = optional_text(entry, "revision", model.revision);
    if (entry.find("backend") != nullptr) model.backend = values.choice("backend");
    if (entry.find("dtype") != nullptr) model.dtype = values.choice("dtype");
    model.device = optional_text(entry, "device", "");
    if (values.has("batch_size")) model.batch_size = static_cast<int>(values.integer("batch_size"));
    model.chat = values.choice("chat") == "true";
  }
  model.name = text_of(entry.kind == Node::Kind::map ? *entry.find("name") : entry, "a model");

  return model;
}

std::vector<ModelOptions> read_models(const Node* list) {
  if (list == nullptr) return {ModelOptions{}};
  if (list->children.size() > max_study_models)
    list->fail(fmt::format("the study is past the limit of {} models", max_study_models));
  std::vector<ModelOptions> models;
  read_distinct(*list, "models", [&](const Node& entry) {
    return models.emplace_back(read_model(entry, "models")).identity();
  });
  return models;
}

/// The indices of the models of this name: one may be listed with several sets of options.
std::vector<std::size_t> models_named(const Node& entry, const Study& study) {
  const Names names = internal::names_of(study.models);
  std::vector<std::size_t> found;
  for (std::size_t model = 0; model < names.size(); ++model) {
    if (names[model] == entry.text) found.push_back(model);
  }
  if (!found.empty()) return found;
  entry.fail(fmt::format("'{}' is not among the study's models ({}){}", entry.text,
                         fmt::join(names, ", "), internal::suggestion(entry.text, names)));
}

/// Reads what a study sets for all its samplers, and a sampler may set for itself.
void read_extent(const Node& map, const Values& values, Variant& variant) {
  if (const Node* judge = map.find("judge")) variant.judge = read_model(*judge, "judge");
  if (values.has("tokens")) variant.tokens = static_cast<int>(values.integer("tokens"));
  if (const Node* seeds = map.find("seeds")) {
    variant.seeds = read_distinct(*seeds, "seeds", [](const Node& entry) {
      const auto seed = internal::read_seed(entry, "a seed");
      if (!seed)
        entry.fail("a study's seeds cannot be random, since it must give the same results again");
      return *seed;
    });
  }
}

std::vector<Variant> read_sampler(const Node& node, const Study& study, Variant variant,
                                  const fs::path& folder) {
  const Values values = read_keys(
      node, key_named(Study::keys(), "samplers").keys, "samplers", [](const std::string& key) {
        return Config::parse("").json().find('"' + key + "\":") != std::string::npos
                   ? "; a sampler's settings go under its 'config'"
                   : "";
      });
  variant.sampler = optional_text(node, "name", "");
  if (variant.sampler.empty() || variant.sampler == human_sampler) {
    node.fail(fmt::format("a sampler needs a name, and '{}' is kept for the prompts' references",
                          human_sampler));
  }
  variant.group = optional_text(node, "group", "");
  variant.showcase = values.choice("showcase") == "true";
  read_extent(node, values, variant);
  if (const Node* models = node.find("models")) {
    variant.models.clear();
    read_distinct(*models, "models", [&](const Node& entry) {
      std::ranges::copy(models_named(entry, study), std::back_inserter(variant.models));
      return entry.text;
    });
  }
  if (const Node* prompts = node.find("prompts")) {
    const Option index = Option::integer("", 0, 0, static_cast<double>(study.prompts.size() - 1));
    variant.prompts = read_distinct(*prompts, "prompts", [&](const Node& entry) {
      return static_cast<std::size_t>(
          std::get<std::int64_t>(internal::read_value(entry, index, "a prompt's index")));
    });
  }
  return study::expand_sampler(node, std::move(variant), folder);
}

std::vector<std::size_t> all_of(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

void check_baseline(const Node& node, const Study& study) {
  Names labels;
  for (const Variant& variant : study.variants) labels.push_back(variant.label());
  if (std::ranges::any_of(study.prompts,
                          [](const Prompt& prompt) { return !prompt.reference.empty(); })) {
    labels.emplace_back(human_sampler);
  }
  if (std::ranges::count(labels, study.baseline) > 0) return;
  const std::string hint = internal::suggestion(study.baseline, labels);
  labels.resize(std::min<std::size_t>(labels.size(), 20));
  node.fail(fmt::format(
      "baseline is '{}', but must name one sampler at one point of its sweep{}\n  such as: {}",
      study.baseline, hint, fmt::join(labels, ", ")));
}

}  // namespace

Study Study::load(const fs::path& path) {
  Study study;
  study.source = internal::read_text(path, internal::max_document_bytes);
  const Node document = internal::parse_yaml(study.source, path.string());
  require_all_utf8(document);
  const fs::path folder = path.parent_path();
  if (document.kind == Node::Kind::map) internal::check_version(document);
  const Values values = read_keys(document, keys(), "");
  const std::string& ending = values.choice("end_of_text");
  study.end_of_text = ending == "stop"  ? EndOfText::stop
                      : ending == "ban" ? EndOfText::ban
                                        : EndOfText::go_on;
  study.memory_gib = values.number("memory_gib");
  study.batch_size = static_cast<int>(values.integer("batch_size"));
  study.title = optional_text(document, "title", path.stem().string());
  study.baseline = optional_text(document, "baseline", "");
  study.models = read_models(document.find("models"));
  study.prompts = study::read_prompts(*document.find("prompts"), folder, study.notices);

  Variant common;

  common.seeds = {1};
  common.models = all_of(study.models.size());
  common.prompts = all_of(study.prompts.size());
  read_extent(document, values, common);
  study.tokens = common.tokens;

  std::set<std::string> names;
  std::set<std::string> labels;
  std::size_t runs = 0;
  std::size_t weight = 0;
  for (const Node& node : entries_of(*document.find("samplers"), "samplers")) {
    for (Variant& variant : read_sampler(node, study, common, folder)) {
      if (!labels.insert(variant.label()).second)
        node.fail(fmt::format("'{}' is repeated; keep one", variant.label()));
      runs += variant.models.size() * variant.prompts.size() * variant.seeds.size();
      if (runs > max_study_runs || labels.size() > max_study_variants) {
        node.fail(fmt::format("the study is past the limit of {} runs or {} sweep points; split it",
                              max_study_runs, max_study_variants));
      }
      study::require_room(node, 1, weight += study::weight_of(variant));
      study.variants.push_back(std::move(variant));
    }
    if (!names.insert(study.variants.back().sampler).second) {
      node.fail(
          fmt::format("two samplers are named '{}'; rename one", study.variants.back().sampler));
    }
  }
  if (const Node* baseline = document.find("baseline")) check_baseline(*baseline, study);
  return study;
}

}  // namespace tauloop
