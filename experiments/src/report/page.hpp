#pragma once

#include "report/analysis.hpp"
#include "report/figures/plot.hpp"
#include "report/tables.hpp"

#include <string>
#include <vector>

namespace tauloop::report {

/// One HTML file that needs nothing else: the answer, then the texts, then the detail. `notices`
/// stand at its top.
std::string report_page(const Results& results, const Analysis& analysis, const Tables& tables,
                        const std::vector<Figure>& figures,
                        const std::vector<std::string>& notices);

}  // namespace tauloop::report
