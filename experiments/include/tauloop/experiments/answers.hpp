#pragma once

// Whether a text gives the right answer.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

enum class Scoring : std::uint8_t {
  contains,     ///< As whole words in any letter case; a number by its value, a letter as a choice.
  exact,        ///< But for white space at either end.
  last_number,  ///< The text's last number equals the answer's last number.
};

/// In the order of the values.
inline const std::vector<std::string> scoring_names{"contains", "exact", "last_number"};

/// Both texts must be UTF-8.
bool is_correct(std::string_view text, std::string_view answer, Scoring scoring);

/// Why no text could be scored against this answer, or nothing if one can.
std::string problem_with(std::string_view answer, Scoring scoring);

}  // namespace tauloop
