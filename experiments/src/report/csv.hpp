#pragma once

// RFC 4180, safe to open in a spreadsheet.

#include <string>
#include <vector>

namespace tauloop::report::csv {

using Cells = std::vector<std::string>;

/// An apostrophe goes before text that a spreadsheet would run as a formula.
std::string text(std::string content);

/// The same, but text that spells a number stays one, even with a minus sign.
std::string text_or_number(const std::string& content);

/// Empty for NaN.
std::string number(double value);

std::string row(const Cells& cells);

}  // namespace tauloop::report::csv
