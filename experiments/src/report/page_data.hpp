#pragma once

#include "report/analysis.hpp"

#include <string>

namespace tauloop::report {

/// The page stays quick by showing no more groups than this. The files have the rest.
inline constexpr std::size_t most_groups = 24;

/// What the page's script shows, as JSON: texts, and the breakdown by prompt. A large study is
/// sampled, so that the page stays quick.
std::string page_data(const Results& results, const Analysis& analysis);

}  // namespace tauloop::report
