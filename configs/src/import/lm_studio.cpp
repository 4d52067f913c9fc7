// LM Studio's presets, and its settings for one model: {"fields": [{"key": ..., "value": ...}]}.

#include "formats.hpp"

#include <map>

namespace tauloop::internal::importing {
namespace {

/// `name` is the field's key after "llm.prediction.".
void add_field(const std::string& name, const Node& field, std::map<std::string, Node>& settings) {
  // A field with a box to tick is {"checked": true, "value": 0.9}.
  const Node* checked = field.find("checked");
  const bool is_on = checked == nullptr || lower_case(checked->text) == "true";
  const Node& value = checked != nullptr ? at(field, "value") : field;
  if (const Node* known = at(table(), "lm_studio_fields").find(lower_case(name))) {
    settings[known->children[0].text] = is_on ? value : known->children[1];
  } else if (name == "llama.mirostatSampling") {
    for (const Node& part : value.children) add_field(name + "." + part.key, part, settings);
  } else if (is_on && looks_like_setting(name)) {
    settings["llm.prediction." + name] = value;  // It will be reported, as any unknown setting is.
  }
}

}  // namespace

std::optional<Source> read_lm_studio(const Node& document) {
  const Node* operation = document.find("operation");
  const Node& fields = at(operation != nullptr ? *operation : document, "fields");
  constexpr std::string_view prefix = "llm.prediction.";
  bool is_its_own =
      operation != nullptr && fields.kind == Node::Kind::list && fields.children.empty();
  std::map<std::string, Node> settings;
  for (const Node& field : fields.children) {
    const std::string& key = at(field, "key").text;
    if (!key.starts_with(prefix)) continue;
    is_its_own = true;
    add_field(key.substr(prefix.size()), at(field, "value"), settings);
  }
  if (!is_its_own) return std::nullopt;
  Source source{{.kind = Node::Kind::map, .where = document.where}, "lm_studio"};
  for (auto& [key, value] : settings) {
    value.key = key;
    source.document.children.push_back(std::move(value));
  }
  return source;
}

}  // namespace tauloop::internal::importing
