#pragma once

// What a record's columns mean.

#include "prompts/records.hpp"

#include <tauloop/experiments/study.hpp>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tauloop::study {

class Columns {
 public:
  /// `names` is a study's `columns`, or null. Files that a record names are added to `study`'s
  /// inputs, and what the user should know to its notices.
  Columns(const internal::Node* names, std::filesystem::path folder, Study& study);

  /// The names that the prompts' column may have, in lower case.
  std::vector<std::string> prompt_columns() const;

  /// `listed` says that the record is of a list file, which is what `columns` describes.
  StudyPrompt prompt_from(Record record, bool listed);

  /// Fails if `columns` names one that no record had.
  void finish();

 private:
  using Cell = std::pair<std::string, nlohmann::json>;

  std::optional<Cell> take(Record& record, const std::string& meaning,
                           const std::vector<std::string>& usual_names, bool listed);
  void read_prompt(Record& record, bool listed, StudyPrompt& prompt);
  void read_reference(Record& record, bool listed, StudyPrompt& prompt);
  void read_answers(Record& record, bool listed, StudyPrompt& prompt);
  void carry(const Cell& cell, StudyPrompt& prompt);
  std::string text_in_file(const Cell& cell, const std::string& where);
  void note_once(const std::string& kind, const std::string& text);

  const internal::Node* node_;
  std::filesystem::path folder_;
  Study& study_;
  std::map<std::string, std::string> names_;  ///< By meaning, as `columns` gives them.
  std::set<std::string> found_;               ///< The meanings that some record had.
  std::set<std::string> carried_;
  std::set<std::string> noted_;
};

}  // namespace tauloop::study
