#pragma once

// One table, in the page, in Markdown and in LaTeX. Whatever its cells hold stays text in each.

#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace tauloop::report {

struct Cell {
  std::string text;
  std::string interval = {};  ///< "1.2 to 3.4".
  std::string p_value = {};
  bool strong = false;

  // The page alone shows these.
  double value = NAN;       ///< What its column is sorted by.
  double bar = NAN;         ///< A share from 0 to 1, drawn behind the text.
  std::string colour = {};  ///< Of a swatch before the text.
  std::string remark = {};
};

struct Table {
  std::string title;
  std::string caption;
  std::vector<std::string> headings = {};
  std::size_t text_columns = 1;  ///< The first ones. The rest hold numbers.
  std::vector<std::vector<Cell>> rows = {};
};

/// Past `most_rows`, it says how many more there are.
std::string html_of(const Table& table, std::size_t most_rows);

std::string markdown_of(std::span<const Table> tables);

/// Floats for \input, labelled tab:NAME-1 and so on. They need booktabs and graphicx.
std::string latex_of(std::span<const Table> tables, const std::string& name);

}  // namespace tauloop::report
