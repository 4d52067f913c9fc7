#include "report/page.hpp"

#include "report/figures/figures.hpp"
#include "report/findings.hpp"
#include "report/markup.hpp"
#include "report/method.hpp"
#include "report/page_data.hpp"

#include <tauloop/io/strings.hpp>

#include <fmt/format.h>

namespace tauloop::report {
namespace {

using internal::counted;

/// These keep the page quick, whatever the study's size. The files have the rest.
constexpr std::size_t most_rows_in_a_table = 300;
constexpr std::size_t most_items = 30;

std::string list_of(Words texts) {
  if (texts.size() > most_items) {
    const std::size_t more = texts.size() - most_items;
    texts.resize(most_items);
    texts.push_back(fmt::format("And {} more.", more));
  }
  std::string html;
  for (const std::string& text : texts) html += fmt::format("<li>{}</li>\n", escape_markup(text));
  return html;
}

std::string html_of(const Figure& figure) {
  if (figure.svg.empty()) return "";
  // As an image, an SVG can run no script.
  std::string source;
  for (const char letter : figure.svg) {
    const bool plain =
        letter >= ' ' && std::string_view("\"#%&<>").find(letter) == std::string_view::npos;
    source +=
        plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return fmt::format(
      "<figure id={0}><img alt=\"{1}\" "
      "src=\"data:image/svg+xml,{2}\"><figcaption><strong>{1}.</strong> {3} "
      "<span class=file>figures/{0}.*</span></figcaption></figure>\n",
      figure.name, escape_markup(figure.title), source, escape_markup(figure.caption));
}

std::string figure_named(const std::vector<Figure>& figures, const std::string& name) {
  const auto found = std::ranges::find(figures, name, &Figure::name);
  return found == figures.end() ? "" : html_of(*found);
}

/// A part for one group, which can be folded away. The first few are open.
std::string folding(const std::string& title, const std::string& html, std::size_t number) {
  return fmt::format("<details{}><summary>{}</summary>\n{}</details>\n", number < 2 ? " open" : "",
                     escape_markup(title), html);
}

std::string left_out(std::size_t groups) {
  if (groups <= most_groups) return "";
  return fmt::format("<p>tables/ has {} further sets of settings.</p>\n", groups - most_groups);
}

std::string html_of(const std::vector<Table>& tables) {
  std::string html;
  for (std::size_t i = 0; i < std::min(tables.size(), most_groups); ++i)
    html += folding(tables[i].title, html_of(tables[i], most_rows_in_a_table), i);
  return html + left_out(tables.size());
}

std::string rankings(const Results& results, const Analysis& analysis, const Tables& tables,
                     const std::vector<Figure>& figures) {
  std::string html;
  for (std::size_t i = 0; i < std::min(analysis.groups.size(), most_groups); ++i) {
    const Group& group = analysis.groups[i];
    html += folding(group.title,
                    fmt::format("<ul>{}</ul>\n{}{}", list_of(findings_for(results, group)),
                                html_of(tables.ranking[i], most_rows_in_a_table),
                                figure_named(figures, name_of_outcomes(i))),
                    i);
  }
  return html + left_out(analysis.groups.size());
}

std::string matches(const Results& results, const Analysis& analysis, const Tables& tables) {
  if (analysis.levels.empty()) return "";
  Words findings;
  for (const Level& level : analysis.levels) {
    const std::string finding = finding_for(results, analysis, level);
    if (!finding.empty())
      findings.push_back(tables.matched.size() > 1 ? level.group->title + ". " + finding : finding);
  }
  return fmt::format("<h3>At equal cross-entropy</h3>\n<ul>{}</ul>\n{}", list_of(findings),
                     html_of(tables.matched));
}

std::string about(const Results& results) {
  const Manifest& manifest = results.manifest;
  Words models;
  for (const Manifest::Model& model : manifest.models) models.push_back(model.name);
  std::set<std::string> settings;
  std::set<std::size_t> prompts;
  std::size_t references = 0;
  for (const Arm& arm : results.arms) {
    references += arm.human() ? arm.runs.size() : 0;
    if (!arm.human()) settings.insert(arm.label);
    for (const Run& run : arm.runs) prompts.insert(run.prompt);
  }
  return fmt::format("{} of {} on {}, with {}.", counted(results.finished - references, "run"),
                     counted(settings.size(), "sampler setting"), counted(prompts.size(), "prompt"),
                     listed(models));
}

}  // namespace

std::string report_page(const Results& results, const Analysis& analysis, const Tables& tables,
                        const std::vector<Figure>& figures,
                        const std::vector<std::string>& notices) {
  std::string details;
  for (const Figure& figure : figures) {
    if (!figure.name.starts_with(name_of_outcomes(0)) && figure.name != "frontier")
      details += html_of(figure);
  }
  std::string method;
  for (const std::string& paragraph : method_of(results, analysis))
    method += "<p>" + escape_markup(paragraph) + "</p>\n";
  return fill_page(
      "report.html",
      {{"title", escape_markup(results.manifest.title)},
       {"about", escape_markup(about(results))},
       {"notices", list_of(notices)},
       {"rankings", rankings(results, analysis, tables, figures)},
       {"matches", matches(results, analysis, tables)},
       {"frontier", figure_named(figures, "frontier")},
       {"differences", tables.differences.empty() ? ""
                                                  : "<h3>Differences from the baseline</h3>\n" +
                                                        html_of(tables.differences)},
       {"measures", html_of(tables.measures)},
       {"figures", details},
       {"method", method},
       {"data", script_safe(page_data(results, analysis))}});
}

}  // namespace tauloop::report
