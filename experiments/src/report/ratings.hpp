#pragma once

#include "report/figures/plot.hpp"
#include "report/results.hpp"

#include <string>

namespace tauloop::report {

/// What a rating sheet calls a run, which says nothing about it.
inline std::string item_of(const Run& run) { return digest_of("rating " + run.id); }

/// Reads every .json file in the folder's ratings/. Throws an InputError that names a bad one.
Figure ratings_figure(const Results& results);

}  // namespace tauloop::report
