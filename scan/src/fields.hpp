#pragma once

// Which of a record's columns hold its text and its prompt.

#include "replies.hpp"

#include <tauloop/scan/scan.hpp>

namespace tauloop::scanning {

class Fields {
 public:
  explicit Fields(const Options& options) : options_(options) {}

  /// These two are for lists::ListFile.
  std::vector<std::string> text_columns() const;
  bool is_record(const nlohmann::json& value) const;

  /// Calls `use` for each of the record's texts. Throws InputError.
  void read(lists::Record& record, const std::function<void(const Text&)>& use);

  /// Fails if --prompt-field names a column that none of the file's records had.
  void finish() const;

 private:
  struct Column {
    std::string_view name;
    const nlohmann::json* value;
  };

  /// The columns that may be the text. The record itself has no name.
  std::vector<Column> candidates_in(const nlohmann::json& record) const;
  Column text_column_of(const lists::Record& record) const;
  void read_prompt(const lists::Record& record, const nlohmann::json* text);

  const Options& options_;
  std::string prompt_;
  bool found_prompt_ = false;
  std::string prompt_error_;  ///< For the first record that lacked it.
};

}  // namespace tauloop::scanning
