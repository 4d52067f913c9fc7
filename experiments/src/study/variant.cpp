#include "study/reading.hpp"

#include <tauloop/experiments/manifest.hpp>
#include <tauloop/internal/json.hpp>
#include <tauloop/internal/settings.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace tauloop {
namespace {

using internal::Node;

constexpr std::string_view params_prefix = "params.";

/// The parts of a filled-in config that `document` mentions. Keys that later releases add do not
/// appear, so stored runs keep their names.
nlohmann::json written(const Node& document, const nlohmann::json& filled) {
  const std::string name = internal::lower_case(document.key);
  if (name == "order") {
    nlohmann::json entries = nlohmann::json::array();
    for (const Node& entry : document.children) entries.push_back(internal::lower_case(entry.text));
    return entries;
  }
  if (!filled.is_object() || internal::maps_tokens(name)) return filled;
  nlohmann::json parts = nlohmann::json::object();
  for (const Node& entry : document.children) {
    const std::string key = internal::lower_case(entry.key);
    if (key != "version") parts[key] = written(entry, filled.at(key));
  }
  return parts;
}

/// A key's value as the loader read it, or null.
nlohmann::json loaded_value(const Recipe& recipe, std::string key) {
  const bool own = key.starts_with(params_prefix);
  if (own) key.erase(0, params_prefix.size());
  nlohmann::json value = nlohmann::json::parse(own ? recipe.own.params : recipe.config);
  for (const std::string& part : internal::split(key, '.'))
    value = value.is_object() ? value.value(part, nlohmann::json()) : nlohmann::json();
  return value;
}

std::string shortest_spelling(const nlohmann::json& value) {
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Keys are the same in any letter case, but tokens' texts and Python's arguments are not.
std::string key_as_meant(const std::string& key) {
  const std::string parent = key.substr(0, key.find('.'));
  const bool names_token =
      parent != key && parent == internal::lower_case(parent) && internal::maps_tokens(parent);
  return names_token || key.starts_with(params_prefix) ? key : internal::lower_case(key);
}

bool takes_whole_numbers(const std::string& key) {
  // A sampler of the user's own does not declare its arguments' types, but top_k is always a count.
  if (key.starts_with(params_prefix)) return key.ends_with("top_k");
  return internal::type_of_config_key(key) == Option::Type::integer;
}

/// `settings` with the matched key at `value`, if there is a value and the key belongs there.
/// `prefix` is `params_prefix` for an own sampler's arguments, and empty for the config.
Node with_matched_value(Node settings, std::string_view prefix, const std::optional<Match>& match,
                        const std::string& value) {
  if (match && !value.empty() && match->key.starts_with(params_prefix) == !prefix.empty()) {
    settings.set(match->key.substr(prefix.size()),
                 {.kind = Node::Kind::scalar, .where = "match", .text = value});
  }
  return settings;
}

/// `config` must be the variant's, at the same matched `value`.
Recipe recipe_of(const Variant& variant, const Config& config, const std::string& value = "") {
  Recipe recipe{config.json(), variant.own};
  if (!variant.own.target.empty()) {
    recipe.own.params = internal::dumped(
        internal::to_json(with_matched_value(variant.params, params_prefix, variant.match, value)));
  }
  return recipe;
}

Config checked_config(const Variant& variant) {
  Config config = variant.config();
  if (config.has_seed()) {
    variant.document.find("seed")->fail(
        "a sampler in a study cannot have a seed of its own; list it under seeds");
  }
  return config;
}

/// A list's entries. [0,7] is two numbers to YAML, but may be one to whoever typed it, so that is
/// refused unless only whole numbers make sense.
std::span<const Node> numbers_in(const Node& list, const std::string& path, bool are_whole) {
  const auto values = study::entries_of(list, path);
  if (are_whole) return values;
  const bool spaced =
      std::ranges::any_of(values.subspan(1), [](const Node& each) { return !each.glued; });
  for (std::size_t i = 1; i < values.size(); ++i) {
    const std::string joined = values[i - 1].text + "." + values[i].text;
    if (values[i].glued && (spaced || values[i - 1].text == "0") &&
        internal::parse_number<double>(joined)) {
      values[i].fail(fmt::format(
          "{} has {},{}: for one number write {}, and for two put a space after the comma", path,
          values[i - 1].text, values[i].text, joined));
    }
  }
  return values;
}

std::vector<Variant> sweep(const std::vector<Variant>& variants, const Node& axis) {
  const std::string key = key_as_meant(axis.key);
  const auto values = numbers_in(axis, "sweep." + key, takes_whole_numbers(key));
  std::vector<Variant> swept;
  for (const Variant& variant : variants) {
    for (const Node& value : values) {
      Variant& point = swept.emplace_back(variant);
      point.set(key, value);
      point.swept.emplace_back(key, "");
    }
  }
  return swept;
}

/// Where a match searches if it is given no range: the value for the least cross-entropy, and that
/// for the most.
struct UsualRange {
  const char* name;
  double low;
  double high;
};
constexpr UsualRange usual_ranges[] = {{"temperature", 0.25, 2},
                                       {"top_k", 1, 65'536},
                                       {"top_p", 0, 1},
                                       {"min_p", 1, 1e-6},
                                       {"controller.tau", 0, 12}};

Match read_match(const Node& node) {
  const Values values = read_keys(node, study::match_keys(), "match");
  const std::string key = key_as_meant(study::text_of(*node.find("key"), "match.key"));
  const std::optional<Match> usual = Match::usual_for(key);
  Match match = usual.value_or(Match{key});
  match.pilots = static_cast<int>(values.integer("pilots"));
  match.whole = values.flag("whole") || takes_whole_numbers(key);
  if (const Node* range = node.find("range")) {
    if (range->children.size() != 2)
      range->fail("match.range must be [value for the least cross-entropy, value for the most]");
    const auto end = [&](std::size_t i) {
      return std::get<double>(
          internal::read_value(range->children[i], Option::number("", 0.0), "match.range"));
    };
    match.low = end(0);
    match.high = end(1);
  } else if (!usual) {
    node.fail(
        fmt::format("match needs a range for '{}', as [value for the least cross-entropy, value "
                    "for the most]{}",
                    match.key, internal::suggestion(match.key, internal::names_of(usual_ranges))));
  }
  return match;
}

std::vector<Variant> with_matches(const std::vector<Variant>& variants, const Node& node) {
  Match match = read_match(node);
  const auto targets = numbers_in(*node.find("cross_entropy"), "match.cross_entropy", false);
  study::require_room(node, variants.size() * targets.size(), study::weight_of(variants[0]));
  std::vector<Variant> matched;
  for (Variant variant : variants) {
    if (std::ranges::count(variant.swept, match.key, &Setting::first) > 0) {
      node.fail(fmt::format("'{}' cannot be both swept and matched", match.key));
    }
    for (const double end : {match.high, match.low}) {
      variant.set(
          match.key,
          {.kind = Node::Kind::scalar, .where = node.where, .text = fmt::format("{}", end)});
      checked_config(variant);
    }
    for (const Node& target : targets) {
      match.cross_entropy = std::get<double>(
          internal::read_value(target, Option::number("", 0.0, 0, 64), "match.cross_entropy"));
      matched.emplace_back(variant).match = match;
    }
  }
  return matched;
}

}  // namespace

std::optional<Match> Match::usual_for(const std::string& key) {
  for (const auto& [name, low, high] : usual_ranges) {
    if (key == name) return Match{.key = key, .low = low, .high = high};
  }
  return std::nullopt;
}

void Variant::set(const std::string& key, Node value) {
  if (!key.starts_with(params_prefix)) return document.set(key, std::move(value));
  if (own.target.empty()) value.fail(key + " is for a sampler of your own, which 'python' names");
  params.set(key.substr(params_prefix.size()), std::move(value));
}

Config Variant::config(const std::string& value) const {
  return internal::config_of(with_matched_value(document, "", match, value));
}

Recipe Variant::recipe(const std::string& value) const {
  return recipe_of(*this, config(value), value);
}

std::string Variant::settings(const std::string& value) const {
  const Node typed = with_matched_value(document, "", match, value);
  const Recipe made = recipe_of(*this, internal::config_of(typed), value);
  const nlohmann::json config = written(typed, nlohmann::json::parse(made.config));
  if (own.target.empty()) return config.dump();
  return nlohmann::json{config, own.target, digest_of(own.source),
                        nlohmann::json::parse(made.own.params)}
      .dump();
}

std::string label_with(std::string name, const std::vector<Setting>& settings) {
  for (const auto& [key, value] : settings) {
    const bool drops_prefix = key.starts_with("controller.") || key.starts_with(params_prefix);
    name += fmt::format(" {}={}", key.substr(drops_prefix ? key.find('.') + 1 : 0), value);
  }
  return name;
}

std::string Variant::label() const {
  const std::string label = label_with(sampler, swept);
  return match ? fmt::format("{} at {} bits", label, match->cross_entropy) : label;
}

std::string Variant::identity() const {
  nlohmann::json identity{label(), nlohmann::json::parse(settings()), tokens};
  if (match) identity.push_back({match->key, match->low, match->high, match->pilots});
  return identity.dump();
}

std::size_t study::weight_of(const Variant& variant) {
  return variant.document.weight() + variant.params.weight() +
         (variant.own.source.size() + variant.sampler.size() + variant.group.size()) / 100 +
         (variant.models.size() + variant.prompts.size() + variant.seeds.size()) / 16;
}

void study::require_room(const Node& node, std::size_t points, std::size_t weight_each) {
  constexpr std::size_t most_values = 500'000;
  if (points > max_study_variants)
    node.fail(
        fmt::format("the sweep has more than {} points, which is the limit", max_study_variants));
  if (points * weight_each > most_values) {
    node.fail(
        fmt::format("the sweep points hold more than {} values between them, which is the limit; "
                    "split the study",
                    most_values));
  }
}

std::vector<Variant> study::expand_sampler(const Node& sampler, Variant base,
                                           const std::filesystem::path& folder, Study& study) {
  base.document.where = sampler.where;
  read_own_sampler(sampler, base, folder, study);
  if (const Node* config = sampler.find("config")) {
    if (config->kind == Node::Kind::scalar) study.inputs.push_back(folder / config->text);
    base.document = config->kind == Node::Kind::scalar
                        ? internal::load_config_document(config->text, folder)
                        : *config;
  }
  std::vector<Variant> variants{std::move(base)};
  if (const Node* axes = sampler.find("sweep")) {
    if (axes->kind != Node::Kind::map)
      axes->fail("sweep must be a map, such as {top_p: [0.4, 0.9]}");
    if (axes->children.size() > 32)
      axes->fail("the sweep has more than 32 keys, which is the limit");
    std::size_t points = 1;
    std::size_t weight = weight_of(variants[0]);
    for (const Node& axis : axes->children) {
      std::size_t heaviest = 0;
      for (const Node& value : entries_of(axis, "sweep." + axis.key))
        heaviest = std::max(heaviest, value.weight());
      points *= entries_of(axis, "sweep." + axis.key).size();
      weight += heaviest + axis.key.size() / 4;
      require_room(axis, points, weight);
    }
    for (const Node& axis : axes->children) variants = sweep(variants, axis);
  }
  for (Variant& variant : variants) {
    const Recipe recipe = recipe_of(variant, checked_config(variant));
    for (auto& [key, value] : variant.swept) value = shortest_spelling(loaded_value(recipe, key));
  }
  const Node* match = sampler.find("match");
  return match != nullptr ? with_matches(variants, *match) : variants;
}

}  // namespace tauloop
