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

std::string ending_in_words(const StopRules& rules, bool any_ended) {
  Words ends;
  if (rules.end_of_text == EndOfText::stop) ends.emplace_back("at the end-of-text token");
  for (const std::string& text : rules.texts)
    ends.push_back("at the text " + internal::dumped(text));
  std::string words =
      ends.empty() ? fmt::format("Every run has the full length{}.",
                                 any_ended ? ", unless a loop guard stopped it" : "")
                   : fmt::format("A run has “ended” if it stopped {}; any other was cut off.",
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
  return "contains the answer as whole words in any letter case, has a number of the same value, "
         "or picks the right letter in multiple choice";
}

std::string intervals_over(std::size_t prompts) {
  if (prompts >= fewest_prompts_for_coverage) {
    return fmt::format(
        "95% intervals are over the {} prompts: runs of one prompt are not counted as independent.",
        prompts);
  }
  if (prompts >= fewest_prompts_to_generalise) {
    return fmt::format(
        "95% intervals are over only {} prompts, so they are conditional: they hold only if these "
        "prompts are typical. {} or more make them reliable.",
        prompts, fewest_prompts_for_coverage);
  }
  return fmt::format(
      "95% intervals are over seeds alone, and conditional on {}: they say nothing of other "
      "prompts. A setting that has one seed, or draws nothing at random, has none.",
      prompts == 1 ? "the one prompt" : "the two prompts");
}

}  // namespace

std::string intervals_of(const Group& group, const std::vector<MetricFormat>& columns) {
  std::string words = intervals_over(group.prompts.size());
  for (const MetricFormat& column : columns) {
    std::size_t most = 0;
    for (const Arm* arm : group.ranked) most = std::max(most, arm->means[column.metric].prompts);
    if (most == 0 || most == group.prompts.size()) continue;
    words += fmt::format(" “{}” has values for only {} of the prompts{}.", column.title, most,
                         most < fewest_prompts_for_coverage ? ", which must be typical" : "");
  }
  return words;
}

std::string short_runs_of(const Group& group) {
  std::size_t runs = 0;
  std::ptrdiff_t found = 0;
  for (const Arm* arm : group.ranked) {
    runs += arm->runs.size();
    found += std::ranges::count_if(arm->runs, &Run::is_too_short_to_mark);
  }
  if (found == 0) return "";
  return fmt::format(
      "{} of {} runs have under {} tokens, and so are too short to be marked as bored or confused.",
      found, runs, shortest_trapped_text);
}

Words mixed_tunings_of(const Arms& arms) {
  std::map<std::string, std::map<int, std::set<std::string>>> users;
  for (const Arm* arm : arms) {
    for (const auto& [part, tuning] : arm->tunings)
      users[part][tuning].insert("'" + arm->name + "'");
  }
  Words sentences;
  for (const auto& [part, by_tuning] : users) {
    if (by_tuning.size() < 2) continue;
    Words each;
    for (const auto& [tuning, names] : by_tuning)
      each.push_back(
          fmt::format("tuning {} made {}", tuning, listed({names.begin(), names.end()})));
    sentences.push_back(
        fmt::format("{} was retuned between these runs: {}.", part, fmt::join(each, "; ")));
  }
  return sentences;
}

std::string correction_of(const Analysis& analysis) {
  return fmt::format(
      "Differences are paired by prompt. p-values are two-sided, and corrected by Holm's method "
      "for the {} of each metric in all the study's tables; intervals are not corrected.",
      internal::counted(analysis.comparisons.size(), "comparison"));
}

Words method_of(const Results& results, const Analysis& analysis) {
  const Manifest& manifest = results.manifest;
  const Arms all = results.arms_where([](const Arm& /*arm*/) { return true; });
  Words versions = manifest.earlier_versions;
  versions.push_back(manifest.version);
  Words paragraphs{fmt::format("Made by tauloop {} with {}.", listed(versions),
                               models_in_words(manifest.models))};
  if (!manifest.judges.empty())
    paragraphs.back() += fmt::format(" Judged by {}.", models_in_words(manifest.judges));
  paragraphs.push_back(ending_in_words(manifest.stop, results.can_end_early));
  if (any_has(all, column::correct))
    paragraphs.push_back(
        fmt::format("A run is correct if its text {}.", scoring_in_words(manifest.scoring)));
  paragraphs.emplace_back(
      "A token's surprise is minus the base-2 logarithm of its probability under the model, and a "
      "text's cross-entropy is the mean of that. The judge's cross-entropy is a second model's "
      "surprise at the same text. A controller aims at a cross-entropy called tau, and its miss is "
      "how far a run ends up from it. Variety is the mean entropy of the distributions that the "
      "tokens were drawn from; it is 0 for greedy decoding. A token, or a 6-gram of tokens, is "
      "repeated if it came earlier in the same text. Drift is the mean surprise of a text's last "
      "third, less that of its first. Self-BLEU says how alike a prompt's texts are, from 0 to 1.");
  if (!any_has(all, column::entropy))
    paragraphs.back() += " These traces do not record entropy, so variety is not shown.";
  paragraphs.emplace_back(trap_rule);
  paragraphs.emplace_back(
      "A run is looping if it was cut off while it repeated one phrase for at least the third "
      "time, or while 80 of its last 100 tokens ended a 6-gram that came earlier; or if a loop "
      "guard stopped it.");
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
