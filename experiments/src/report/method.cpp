#include "report/method.hpp"

#include "report/naming.hpp"

#include <tauloop/io/json.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/format.h>

namespace tauloop::report {
namespace {

std::string models_in_words(const std::vector<Manifest::Model>& models) {
  Words all;
  for (const Manifest::Model& model : models) {
    std::string words = "revision " + model.revision.substr(0, 12);
    for (const auto& [option, value] : model.options)
      words += fmt::format(", {} {}", option, value);
    all.push_back(fmt::format("{} ({})", model.name, words));
  }
  return listed(all, max_study_models);
}

std::string ending_in_words(const StopRules& rules) {
  Words ends;
  if (rules.end_of_text == EndOfText::stop) ends.emplace_back("at the end-of-text token");
  for (const std::string& text : rules.texts)
    ends.push_back("at the text " + internal::dumped(text));
  std::string words =
      ends.empty()
          ? "Every run has the full length."
          : fmt::format(
                "A run has “ended” if it stopped {}; any other was cut off by the length limit.",
                fmt::join(ends, " or "));
  if (rules.end_of_text == EndOfText::go_on) words += " Runs go on past the end-of-text token.";
  if (rules.end_of_text == EndOfText::ban) {
    words +=
        " The end-of-text token is banned, and surprise is measured among the other tokens, which "
        "lowers the cross-entropy wherever the model wanted to end.";
  }
  return words;
}

const char* scoring_in_words(Scoring scoring) {
  if (scoring == Scoring::exact) return "is the answer, apart from white space at either end";
  if (scoring == Scoring::last_number) return "has the answer as its last number";
  return "contains the answer, as whole words in any letter case, or as a number of the same value";
}

}  // namespace

std::string intervals_of(const Group& group) {
  const std::size_t prompts = group.prompts.size();
  if (prompts >= fewest_prompts_for_coverage)
    return fmt::format("95% intervals are over the {} prompts, and allow for runs that share one.",
                       prompts);
  if (prompts >= fewest_prompts_to_generalise) {
    return fmt::format(
        "95% intervals are over only {} prompts, so they are conditional on these being typical: "
        "they "
        "cannot allow for a rare kind of prompt. {} or more make them reliable.",
        prompts, fewest_prompts_for_coverage);
  }
  return fmt::format(
      "95% intervals are over seeds alone, and conditional on {}: they say nothing of other "
      "prompts. "
      "A setting that has one seed, or draws nothing at random, has none.",
      prompts == 1 ? "the one prompt" : "the two prompts");
}

std::string correction_of(const Analysis& analysis) {
  return fmt::format(
      "Differences are paired by prompt. p-values are two-sided, and corrected by Holm's method "
      "for the study's {} of each metric; intervals are not corrected.",
      internal::counted(analysis.comparisons.size(), "comparison"));
}

Words method_of(const Results& results, const Analysis& analysis) {
  const Manifest& manifest = results.manifest;
  const Arms all = results.arms_where([](const Arm& /*arm*/) { return true; });
  Words paragraphs{fmt::format("Made by tauloop {} with {}.", manifest.version,
                               models_in_words(manifest.models))};
  if (!manifest.judges.empty())
    paragraphs.back() += fmt::format(" Judged by {}.", models_in_words(manifest.judges));
  paragraphs.push_back(ending_in_words(manifest.stop));
  if (any_has(all, column::correct))
    paragraphs.push_back(
        fmt::format("A run is correct if its text {}.", scoring_in_words(manifest.scoring)));
  paragraphs.emplace_back(
      "A token's surprise is minus the base-2 logarithm of its probability under the model, and a "
      "text's cross-entropy is the mean of that. Variety is the mean entropy of the distributions "
      "that "
      "the tokens were drawn from; it is 0 for greedy decoding. Drift is the mean surprise of a "
      "text's "
      "last third, less that of its first. Self-BLEU says how alike a prompt's texts are, from 0 "
      "to 1.");
  if (!any_has(all, column::entropy))
    paragraphs.back() += " These traces do not record entropy, so variety is not shown.";
  paragraphs.emplace_back(trap_rule);
  paragraphs.emplace_back(
      "A run is looping if it was cut off while it repeated one phrase for at least the third "
      "time, or "
      "while 80 of its last 100 tokens ended a 6-gram that came earlier.");
  paragraphs.push_back(
      fmt::format("The first setting of a ranking is “clearly ahead” of another if their paired "
                  "difference has p under {}, "
                  "after a Bonferroni correction for every pair in that ranking.",
                  significance));
  if (!analysis.comparisons.empty()) paragraphs.back() += " " + correction_of(analysis);
  if (!analysis.levels.empty()) {
    paragraphs.push_back(
        fmt::format("A matched setting's value was found by pilot runs with seeds of their own, "
                    "and its label gives the "
                    "cross-entropy that the study's runs then had. The match has missed if that is "
                    "over {} bits from the "
                    "target, or if fewer than half of the runs are within {} bit of it.",
                    match_tolerance, match_run_tolerance));
  }
  return paragraphs;
}

}  // namespace tauloop::report
