#include <tauloop/internal/keys.hpp>

#include "target_keys.hpp"

#include <fmt/format.h>

#include <climits>

namespace tauloop::internal {
namespace {

template <class Product>
Key map_for(const Definition<Product>& definition, const Keys& keys) {
  return Key::own(definition.name, R"({"anyOf": ["$keys", {"type": "null"}]})", "",
                  definition.summary, keys);
}

Key key_for(const StageDefinition& stage) {
  if (names_of(stage.options) != Names{stage.name})
    return map_for(stage, {stage.options.begin(), stage.options.end()});
  const Option& only = stage.options[0];
  return only.with_help(only.help.empty() ? stage.summary : stage.summary + ". " + only.help);
}

}  // namespace

Keys general_keys(const Names& stages) {
  Keys keys{
      Key::own("version", R"({"const": 1})", "1", "the format's version"),
      Key::own("seed",
               R"({"type": ["integer", "null"], "minimum": -1, "maximum": 18446744073709551615})",
               "", "0 to 2^64 - 1. Without one, or with -1, one is chosen and reported")};
  keys.emplace_back(Option::integer("min_keep", 1, 0, INT_MAX)
                        .with_help("the fewest tokens that a filter leaves. It does not bind "
                                   "`top_k` or the controller"));
  keys.emplace_back(Option::choice("compose", {"intersection", "sequential"})
                        .with_help("under `intersection`, each filter and the controller measure "
                                   "the uncut distribution, after any "
                                   "temperature before them. Under `sequential`, each measures the "
                                   "survivors of the one before, as "
                                   "most engines do"));
  keys.push_back(Key::own(
      "order",
      fmt::format(R"({{"type": "array", "uniqueItems": true, "items": {{"enum": ["{}"]}}}})",
                  fmt::join(stages, R"(", ")")),
      "",
      "a list of stages. Those that are left out follow, in the order of this reference. "
      "The edits, from `logit_bias` to `keep_quotes`, always run first"));
  keys.push_back(Key::own("controller", R"({"anyOf": ["$keys", {"type": "null"}]})", "",
                          "cuts last, and learns from each accepted token"));
  keys.back().by_type = true;
  return keys;
}

Keys config_keys(const Registry& registry) {
  Keys stages;
  Names ordered;
  for (const StageDefinition& stage : registry.stages()) {
    stages.push_back(key_for(stage));
    if (!registry.place_of(stage.name).empty()) ordered.push_back(stage.name);
  }
  Keys keys = general_keys(ordered);
  for (const ControllerDefinition& kind : registry.controllers())
    keys.back().keys.push_back(map_for(kind, keys_of(kind)));
  keys.insert(keys.begin() + 2, stages.begin(), stages.end());
  return keys;
}

}  // namespace tauloop::internal
