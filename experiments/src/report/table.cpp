#include "report/table.hpp"

#include "report/markup.hpp"

#include <fmt/format.h>

#include <algorithm>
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

std::string latex_of(const Cell& cell, bool is_number) {
  std::string text = is_number ? latex_numbers(cell.text) : escape_latex(cell.text);
  if (cell.strong) text = "\\textbf{" + text + "}";
  if (!cell.interval.empty()) text += " {\\scriptsize " + latex_numbers(cell.interval) + "}";
  return cell.p_value.empty() ? text : text + " {\\scriptsize $" + cell.p_value + "$}";
}

std::string latex_float(const Table& table, std::span<const std::vector<Cell>> rows,
                        const std::string& caption, const std::string& label) {
  std::vector<std::string> headings;
  std::ranges::transform(table.headings, std::back_inserter(headings), escape_latex);
  std::string body;
  for (const std::vector<Cell>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      body += (i == 0 ? "" : " & ") + latex_of(row[i], i >= table.text_columns);
    body += " \\\\\n";
  }
  return fmt::format(R"(
\begin{{table}}[tbp]
\centering\small
\caption{{{}}}
\label{{{}}}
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
  constexpr std::size_t rows_on_a_page = 36;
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
