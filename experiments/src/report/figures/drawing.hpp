#pragma once

#include "report/figures/plot.hpp"

#include <filesystem>
#include <string>
#include <vector>

namespace tauloop::report {

/// Removes the figures' earlier files from `folder`, and drops those that have no panels. Has
/// gnuplot draw the rest, keeps each one's SVG in it, and writes NAME.svg, .pdf, .csv and .gp.
/// Returns what went wrong with gnuplot, if anything.
std::string draw(std::vector<Figure>& figures, const std::filesystem::path& folder);

}  // namespace tauloop::report
