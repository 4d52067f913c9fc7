#pragma once

// Which of a folder's runs a study can go on from.

#include <tauloop/experiments/manifest.hpp>
#include <tauloop/models/language_model.hpp>

#include <cstddef>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace tauloop::study {

struct EarlierRuns {
  std::set<std::string> finished;   ///< The ids of the runs whose traces are whole.
  std::vector<std::string> damage;  ///< What is wrong with each other trace that is there.

  /// Reads the traces of one of the manifest's models. Results of format 1 have no digest of a
  /// local model's tokenizer; with `check_spelling`, this throws InputError if `model` spells their
  /// tokens otherwise than they do.
  void add(const std::filesystem::path& folder, const Manifest& manifest, std::size_t index,
           const LanguageModel& model, bool check_spelling);
};

}  // namespace tauloop::study
