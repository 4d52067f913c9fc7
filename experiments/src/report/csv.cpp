#include "report/csv.hpp"

#include <tauloop/internal/settings.hpp>

#include <fmt/format.h>

#include <cmath>

namespace tauloop::report::csv {

std::string text(std::string content) {
  const std::size_t first = content.find_first_not_of(' ');
  if (first != content.npos && std::string_view("=+-@\t\r\n").find(content[first]) != content.npos)
    content.insert(0, "'");
  if (content.find_first_of(",;\"\t\r\n") == content.npos) return content;
  std::string quoted = "\"";
  for (const char letter : content) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string text_or_number(const std::string& content) {
  return std::isfinite(internal::parse_number<double>(content).value_or(NAN)) ? content
                                                                              : text(content);
}

std::string number(double value) {
  return std::isnan(value) ? "" : fmt::format("{:.10g}", value + 0.0);  // Adding 0 turns -0 into 0.
}

std::string row(const Cells& cells) { return fmt::format("{}\r\n", fmt::join(cells, ",")); }

}  // namespace tauloop::report::csv
