// Settings that are valid, but are probably not what was meant. They are noted and not refused or
// read otherwise, since stored results were made under the literal reading.

#include "study/reading.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace tauloop::study {
namespace {

using internal::Node;

void note(Study& study, const Node& node, const std::string& notice) {
  study.notices.push_back(fmt::format("note: {}: {}", node.where, notice));
}

void note_lone_seed(const Node& map, Study& study) {
  const Node* seeds = map.find("seeds");
  if (seeds == nullptr || seeds->kind != Node::Kind::scalar || seeds->text == "0" ||
      seeds->text == "1")
    return;
  note(study, *seeds,
       fmt::format("seeds: {0} is the one seed {0}, so each prompt is run once. For several runs, "
                   "list their seeds, as in [1, 2, 3]; if one was meant, write [{0}]",
                   seeds->text));
}

void note_name_without_settings(const Node& sampler, Study& study) {
  for (const char* key : {"config", "sweep", "match", "python"}) {
    if (sampler.find(key) != nullptr) return;
  }
  const Node& name = *sampler.find("name");
  std::string spelled = internal::lower_case(name.text);
  std::ranges::replace_if(
      spelled, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  const auto is_named = [&](const std::string& method) {
    return spelled.find(method) != spelled.npos;
  };
  const internal::Names methods{"mirostat", "top_p", "topp", "topk", "minp", "typical", "temp"};
  const internal::Names presets = Config::presets();
  if (std::ranges::none_of(presets, is_named) && std::ranges::none_of(methods, is_named)) return;
  note(study, name,
       fmt::format("the sampler '{}' has no config, so it is plain sampling, whatever its name. {}",
                   name.text,
                   std::ranges::count(presets, spelled) > 0
                       ? "For the preset, add config: " + spelled
                       : "Its settings go under config"));
}

/// A controller without a `type` is Mirostat v2, whatever the sampler is called.
void note_other_controller(const std::string& sampler, const Config& config, Study& study) {
  const Controller* controller = config.pipeline().controller();
  if (controller == nullptr || controller->name() != "mirostat_v2") return;
  for (const char* type : {"cruise", "thermostat", "mirostat_v1"}) {
    if (internal::lower_case(sampler) != type) continue;
    study.notices.push_back(
        fmt::format("note: the sampler '{}' runs mirostat_v2, whatever its name. Set "
                    "controller.type to {} in its config",
                    sampler, type));
  }
}

void note_chat_settings(const Node& document, Study& study) {
  const auto is_chat = [](const ModelOptions& model) { return model.chat; };
  if (std::ranges::none_of(study.models, is_chat)) return;
  if (document.find("end_of_text") == nullptr) {
    note(study, *document.find("models"),
         "a chat model's runs go on past the end of its turn, unless end_of_text is stop. If that "
         "is meant, write end_of_text: continue");
  }
  const auto has_plain_judge = [](const Variant& each) { return each.judge && !each.judge->chat; };
  if (std::ranges::any_of(study.variants, has_plain_judge)) {
    note(study, *document.find("models"),
         "the judge reads a chat model's prompts without a chat template. If it is a chat model "
         "too, give it chat: true");
  }
}

void note_equal_prompts(const Node& document, Study& study) {
  std::set<std::string> different;
  for (const StudyPrompt& prompt : study.prompts) different.insert(prompt.identity());
  if (different.size() == study.prompts.size()) return;
  note(
      study, *document.find("prompts"),
      fmt::format("only {} of the {} prompts are different. Copies count as further prompts, which "
                  "makes the intervals too narrow; for more runs of a prompt, add seeds",
                  different.size(), study.prompts.size()));
}

}  // namespace

void note_likely_mistakes(const Node& document, Study& study) {
  note_lone_seed(document, study);
  for (const Node& sampler : entries_of(*document.find("samplers"), "samplers")) {
    note_lone_seed(sampler, study);
    note_name_without_settings(sampler, study);
  }
  note_chat_settings(document, study);
  note_equal_prompts(document, study);
  std::set<std::string> warned;
  for (const Variant& variant : study.variants) {
    if (!warned.insert(variant.sampler).second) continue;
    const Config config = variant.config();
    note_other_controller(variant.sampler, config, study);
    for (const std::string& warning : config.warnings())
      study.notices.push_back(fmt::format("warning: in '{}', {}", variant.sampler, warning));
  }
  const auto unanswered = static_cast<std::size_t>(std::ranges::count_if(
      study.prompts, [](const StudyPrompt& prompt) { return prompt.answers.empty(); }));
  if (unanswered > 0 && study.has_answers()) {
    note(study, *document.find("prompts"),
         fmt::format("accuracy leaves out {} with no answer",
                     internal::counted(unanswered, "prompt")));
  }
}

}  // namespace tauloop::study
