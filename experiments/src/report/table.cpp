#include "report/table.hpp"

#include "report/markup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace tauloop::report {
namespace {

std::string html_of(const Cell& cell, bool is_number) {
  std::string html = is_number ? "<td class=n" : "<td";
  if (!std::isnan(cell.value)) html += fmt::format(" data-value=\"{:.6g}\"", cell.value);
  if (!std::isnan(cell.bar)) html += fmt::format(" style=\"--bar:{:.0f}%\"", 100 * cell.bar);
  html += ">";
  if (!cell.colour.empty())
    html += fmt::format("<i class=swatch style=\"background:#{}\"></i>", cell.colour);
  html +=
      cell.strong ? "<strong>" + escape_markup(cell.text) + "</strong>" : escape_markup(cell.text);
  for (const std::string& line : {cell.interval, cell.p_value, cell.remark}) {
    if (!line.empty()) html += "<small>" + escape_markup(line) + "</small>";
  }
  return html + "</td>";
}

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("\\`*_[]<>|&~$!#@").find(letter) != text.npos) escaped += '\\';
    escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return escaped;
}

std::string markdown_of(const Cell& cell) {
  std::string text =
      cell.strong ? "**" + escape_markdown(cell.text) + "**" : escape_markdown(cell.text);
  if (!cell.interval.empty()) text += " (" + cell.interval + ")";
  return cell.p_value.empty() ? text : text + ", " + cell.p_value;
}

/// Brackets and stars are put in braces because, at the start of a row, \\ would take them as its
/// own. A dash is, so that two do not become one.
std::string escape_latex(std::string_view text) {
  static const std::map<char, const char*> commands{{'\\', "\\textbackslash{}"},
                                                    {'~', "\\textasciitilde{}"},
                                                    {'^', "\\textasciicircum{}"},
                                                    {'<', "\\textless{}"},
                                                    {'>', "\\textgreater{}"},
                                                    {'|', "\\textbar{}"},
                                                    {'`', "\\textasciigrave{}"},
                                                    {'"', "''"},
                                                    {'[', "{[}"},
                                                    {']', "{]}"},
                                                    {'*', "{*}"}};
  std::string escaped;
  for (const char letter : text) {
    if (commands.contains(letter)) {
      escaped += commands.at(letter);
      continue;
    }
    if (std::string_view("#$%&_{}").find(letter) != text.npos) escaped += '\\';
    if (letter == '-' && escaped.ends_with('-')) escaped += "{}";
    escaped += static_cast<unsigned char>(letter) < ' ' || letter == 0x7F ? ' ' : letter;
  }
  return escaped;
}

/// With true minus signs, and an interval as [low, high].
std::string latex_numbers(const std::string& text) {
  std::string made;
  for (const char letter : text) made += letter == '-' ? "$-$" : std::string(1, letter);
  if (const std::size_t to = made.find(" to "); to != made.npos)
    made = "[" + made.replace(to, 4, ", ") + "]";
  return made;
}

/// The unit goes under the title, so that the table fits a page's width.
std::string latex_heading(const std::string& heading, bool is_number) {
  const std::size_t unit = heading.rfind(" (");
  if (unit == heading.npos) return escape_latex(heading);
  return fmt::format(R"(\shortstack[{}]{{{}\strut\\{}}})", is_number ? 'r' : 'l',
                     escape_latex(heading.substr(0, unit)), escape_latex(heading.substr(unit + 1)));
}

/// The values, and under them a line of intervals and a line of p-values, where there are any.
std::string latex_row(const std::vector<Cell>& row, std::size_t text_columns) {
  std::array<std::vector<std::string>, 3> lines;
  const auto small = [](const std::string& text) {
    return text.empty() ? "" : "{\\scriptsize " + text + "}";
  };
  for (const Cell& cell : row) {
    const std::string text =
        lines[0].size() < text_columns ? escape_latex(cell.text) : latex_numbers(cell.text);
    lines[0].push_back(cell.strong ? "\\textbf{" + text + "}" : text);
    lines[1].push_back(small(latex_numbers(cell.interval)));
    lines[2].push_back(small(cell.p_value.empty() ? "" : "$" + cell.p_value + "$"));
  }
  std::string made;
  for (const std::vector<std::string>& cells : lines) {
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    made += fmt::format("{}{}", made.empty() ? "" : " \\\\[-2pt]\n", fmt::join(cells, " & "));
  }
  return made + " \\\\[1pt]\n";
}

std::string latex_float(const Table& table, std::span<const std::vector<Cell>> rows,
                        const std::string& caption, const std::string& label) {
  std::vector<std::string> headings;
  for (const std::string& heading : table.headings)
    headings.push_back(latex_heading(heading, headings.size() >= table.text_columns));
  std::string body;
  for (const std::vector<Cell>& row : rows) body += latex_row(row, table.text_columns);
  return fmt::format(R"(
\begin{{table}}[tbp]
\centering\small
\caption{{{}}}
\label{{{}}}
\smallskip\setlength{{\tabcolsep}}{{4pt}}
\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{%
\begin{{tabular}}{{{}{}}}
\toprule
{} \\
\midrule
{}\bottomrule
\end{{tabular}}}}
\end{{table}}
)",
                     escape_latex(caption), label, std::string(table.text_columns, 'l'),
                     std::string(headings.size() - table.text_columns, 'r'),
                     fmt::join(headings, " & "), body);
}

}  // namespace

std::string html_of(const Table& table, std::size_t most_rows) {
  std::string html = "<div class=scroll><table><thead><tr>";
  for (std::size_t i = 0; i < table.headings.size(); ++i) {
    html += fmt::format("<th{}><button>{}</button></th>", i < table.text_columns ? "" : " class=n",
                        escape_markup(table.headings[i]));
  }
  html += "</tr></thead><tbody>\n";
  for (const std::vector<Cell>& row :
       std::span(table.rows).first(std::min(most_rows, table.rows.size()))) {
    html += "<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) html += html_of(row[i], i >= table.text_columns);
    html += "</tr>\n";
  }
  const std::string rest = table.rows.size() > most_rows
                               ? fmt::format(" {} more rows are in tables/ and summary.csv.",
                                             table.rows.size() - most_rows)
                               : "";
  return fmt::format("{}</tbody></table></div>\n<p class=caption>{}{}</p>\n", html,
                     escape_markup(table.caption), rest);
}

std::string markdown_of(std::span<const Table> tables) {
  std::string text;
  for (const Table& table : tables) {
    text += fmt::format("{}**{}.** {}\n\n|", text.empty() ? "" : "\n", escape_markdown(table.title),
                        escape_markdown(table.caption));
    for (const std::string& heading : table.headings) text += " " + escape_markdown(heading) + " |";
    text += "\n|";
    for (std::size_t i = 0; i < table.headings.size(); ++i)
      text += i < table.text_columns ? "---|" : "--:|";
    for (const std::vector<Cell>& row : table.rows) {
      text += "\n|";
      for (const Cell& cell : row) text += " " + markdown_of(cell) + " |";
    }
    text += "\n";
  }
  return text;
}

std::string latex_of(std::span<const Table> tables, const std::string& name) {
  constexpr std::size_t rows_on_a_page = 16;
  std::string text = "% Needs \\usepackage{booktabs,graphicx}.\n";
  int floats = 0;
  for (const Table& table : tables) {
    for (std::size_t first = 0; first < table.rows.size(); first += rows_on_a_page) {
      text += latex_float(
          table,
          std::span(table.rows).subspan(first, std::min(rows_on_a_page, table.rows.size() - first)),
          table.title + (first == 0 ? ". " + table.caption : ", continued."),
          fmt::format("tab:{}-{}", name, ++floats));
    }
  }
  return text;
}

}  // namespace tauloop::report
