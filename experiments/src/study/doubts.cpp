// Settings that are valid, but are probably not what was meant. They are noted and not refused or
// read otherwise, since stored results were made under the literal reading.

#include "study/reading.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::study {
namespace {

using internal::Node;

void note(Study& study, const Node& node, const std::string& doubt) {
  study.notices.push_back(fmt::format("note: {}: {}", node.where, doubt));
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

}  // namespace

void note_doubts(const Node& document, Study& study) {
  note_lone_seed(document, study);
  for (const Node& sampler : entries_of(*document.find("samplers"), "samplers")) {
    note_lone_seed(sampler, study);
    note_name_without_settings(sampler, study);
  }
  note_chat_settings(document, study);
  const auto unanswered = static_cast<std::size_t>(std::ranges::count_if(
      study.prompts, [](const StudyPrompt& prompt) { return prompt.answers.empty(); }));
  if (unanswered > 0 && study.has_answers()) {
    note(study, *document.find("prompts"),
         fmt::format("accuracy leaves out {} with no answer",
                     internal::counted(unanswered, "prompt")));
  }
}

}  // namespace tauloop::study
