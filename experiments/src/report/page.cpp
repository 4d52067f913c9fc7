#include "report/page.hpp"

#include "report/findings.hpp"
#include "report/markup.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tauloop::report {
namespace {

/// What keeps the page quick, whatever the study's size.
constexpr std::size_t most_embedded_tokens = 200'000;
constexpr std::size_t most_table_rows = 1'000;

std::string cell_of(const Estimate& estimate, int decimals, bool sign = false) {
  if (estimate.count == 0) return "<td></td>";
  const std::string interval = estimate.count < 2
                                   ? ""
                                   : fmt::format("<small>{:.{}f} to {:.{}f}</small>", estimate.low,
                                                 decimals, estimate.high, decimals);
  return fmt::format("<td class=n>{}{:.{}f}{}</td>", sign && estimate.mean >= 0 ? "+" : "",
                     estimate.mean, decimals, interval);
}

std::string table_of(const Results& results) {
  const bool paired = !results.manifest.baseline.empty();
  std::string html =
      "<thead><tr><th>Sampler<th>Finding<th>Model<th class=n>Tokens<th class=n>Runs<th "
      "class=n>Cross-entropy "
      "(bits)"
      "<th class=n>Repeated tokens (%)<th class=n>Repeated 6-grams (%)<th class=n>Self-BLEU";
  if (paired)
    html += "<th class=n>Cross-entropy, less baseline<th class=n>Repeated 6-grams, less baseline";
  html += "</thead><tbody>\n";
  for (const Arm& arm :
       std::span(results.arms).first(std::min(results.arms.size(), most_table_rows))) {
    html += fmt::format(
        "<tr><td>{}</td><td class=finding>{}</td><td>{}</td><td class=n>{}</td><td class=n>{}</td>",
        escape_markup(arm.label), escape_markup(finding_for(arm)),
        escape_markup(results.short_model_of(arm)), arm.tokens, arm.runs.size());
    html += cell_of(arm.mean_of(&Measures::cross_entropy), 2) +

            cell_of(arm.mean_of(&Measures::repetition_1), 1) +
            cell_of(arm.mean_of(&Measures::repetition_6), 1) +
            cell_of(arm.mean_of(&Measures::self_bleu), 2);
    if (paired)
      html += cell_of(results.difference(arm, &Measures::cross_entropy), 2, true) +
              cell_of(results.difference(arm, &Measures::repetition_6), 1, true);
    html += "</tr>\n";
  }
  if (results.arms.size() > most_table_rows) {
    html += fmt::format("<tr><td colspan=12>{} more rows are in summary.csv.</td></tr>",
                        results.arms.size() - most_table_rows);
  }
  return html + "</tbody>";
}

std::string figures_of(const std::vector<Figure>& figures) {
  std::string html;
  for (const Figure& figure : figures) {
    if (figure.svg.empty()) continue;
    std::string source;
    for (const char letter : figure.svg) {
      const bool plain =
          letter >= ' ' && std::string_view("\"#%&<>").find(letter) == std::string_view::npos;
      source += plain ? std::string(1, letter)
                      : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
    html += fmt::format(
        "<figure id={0}><h2>{1}</h2><img alt=\"{1}\" "
        "src=\"data:image/svg+xml,{2}\"><figcaption>{3} (figures/{0}.svg)</figcaption></figure>\n",
        figure.name, escape_markup(figure.title), source, escape_markup(figure.caption));
  }
  return html;
}

nlohmann::json rounded(std::vector<double> values) {
  for (double& value : values) value = std::round(value * 100) / 100;
  return values;
}

/// The first run of every sampler setting, then the second, and so on while there is room.
nlohmann::json sample_of_runs(const Results& results) {
  std::vector<std::size_t> counts(results.arms.size());
  std::size_t tokens = 0;
  for (std::size_t taken = 0; taken < results.finished && tokens < most_embedded_tokens;) {
    for (std::size_t i = 0; i < counts.size() && tokens < most_embedded_tokens; ++i) {
      if (counts[i] == results.arms[i].runs.size()) continue;
      tokens += 50 + static_cast<std::size_t>(results.arms[i].runs[counts[i]++].measures.tokens);
      ++taken;
    }
  }
  nlohmann::json data{{"arms", nlohmann::json::array()}, {"prompts", nlohmann::json::object()}};
  for (std::size_t i = 0; i < counts.size() && counts[i] > 0; ++i) {
    const Arm& arm = results.arms[i];
    nlohmann::json runs = nlohmann::json::array();
    for (std::size_t j = 0; j < counts[i]; ++j) {
      const Run& run = arm.runs[j * arm.runs.size() / counts[i]];
      const Trace trace = results.trace_of(run);
      data["prompts"][std::to_string(run.prompt)] =
          shortened(results.manifest.prompts[run.prompt].text, 2000);
      runs.push_back(
          {{"name", fmt::format("prompt {}{}", run.prompt,
                                run.seed ? fmt::format(", seed {}", *run.seed) : "")},
           {"prompt", run.prompt},
           {"trap", name_of(run.measures.trap)},
           {"onset", run.measures.trap_onset},
           {"texts", trace.texts},
           {"surprise", rounded(trace.column(&Step::surprise_bits))},
           {"mu", std::isnan(arm.target.tau) ? nlohmann::json() : rounded(trace.column(&Step::mu))},
           {"temperature", std::isnan(trace.steps[0].temperature)
                               ? nlohmann::json()
                               : rounded(trace.column(&Step::temperature))}});
    }
    data["arms"].push_back({{"name", fmt::format("{} ({}, {} tokens)", arm.label,
                                                 results.short_model_of(arm), arm.tokens)},
                            {"tau", arm.target.tau},
                            {"runs", runs}});
  }
  return data;
}

std::string list_of(const std::vector<std::string>& texts) {
  std::string html;
  for (const std::string& text : texts) html += fmt::format("<li>{}</li>\n", escape_markup(text));
  return html;
}

}  // namespace

std::string report_page(const Results& results, const std::vector<Figure>& figures,
                        const std::vector<std::string>& notices) {
  const Manifest& manifest = results.manifest;
  std::vector<std::string> models;
  for (const Manifest::Model& model : manifest.models) {
    std::string words = "revision " + model.revision.substr(0, 12);
    for (const auto& [option, value] : model.options)
      words += fmt::format(", {} {}", option, value);
    models.push_back(fmt::format("{} ({})", model.name, words));
  }
  const std::string baseline = manifest.baseline.empty()
                                   ? ""
                                   : fmt::format(
                                         " The baseline is '{}'; differences from it are paired by "
                                         "prompt and seed, among runs of one model and length.",
                                         manifest.baseline);
  return fill_page(
      "report.html",
      {{"title", escape_markup(manifest.title)},
       {"about", escape_markup(fmt::format("{} runs on {}, made by tauloop {}.", results.finished,
                                           fmt::join(models, ", "), manifest.version))},
       {"notices", list_of(notices)},
       {"findings", list_of(overall_findings(results))},
       {"figures", figures_of(figures)},
       {"baseline", escape_markup(baseline)},
       {"table", table_of(results)},
       {"rule", escape_markup(trap_rule)},
       {"data", script_safe(sample_of_runs(results).dump())}});
}

}  // namespace tauloop::report
