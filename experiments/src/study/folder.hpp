#pragma once

#include <tauloop/experiments/manifest.hpp>

#include <filesystem>
#include <set>
#include <string>

namespace tauloop::study {

/// Throws InputError if the study would write over a file that it reads.
void require_inputs_kept(const std::filesystem::path& folder, const Study& study);

/// Throws InputError unless `now` is the model that the folder's results were made with, as far as
/// both records tell.
void require_same_model(const std::filesystem::path& folder, const Manifest::Model& then,
                        const Manifest::Model& now);

/// Carries the matched values of the folder's earlier study into `planned`. Throws InputError if
/// `planned` lacks one of its finished runs, or a model has changed.
void adopt_earlier(const std::filesystem::path& folder, const Manifest& earlier, Manifest& planned);

/// Carries the versions and tunings that made the folder's runs into `planned`. Throws InputError
/// if an arm that was begun under another tuning has a run that is not among the `finished`.
void adopt_tunings(const std::filesystem::path& folder, const Manifest& earlier,
                   const std::set<std::string>& finished, Manifest& planned);

}  // namespace tauloop::study
