#pragma once

#include <tauloop/models/language_model.hpp>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tauloop {

/// Writes the CSV files, texts.jsonl, tables/, figures/ and report.html from a folder's finished
/// runs and its ratings/. It needs no model. Returns what the user should be told, such as that a
/// match missed, or that gnuplot is missing.
std::vector<std::string> write_report(const std::filesystem::path& folder,
                                      const Progress& progress = {});

struct SheetOptions {
  std::optional<int> tokens;  ///< By default 300 if the study has such runs, else its usual length.
  std::vector<std::string> samplers;  ///< By default all. The human texts are always there.
  int texts = 1;                      ///< For each sampler setting.
  std::uint64_t seed = 1;
};

/// A page on which a person rates texts of the study, blind and in a shuffled order.
std::string rating_sheet(const std::filesystem::path& folder, const SheetOptions& options);

}  // namespace tauloop
