#pragma once

// The rows of a list file, whatever its format, before it is known what their columns mean.

#include <tauloop/internal/node.hpp>
#include <tauloop/models/language_model.hpp>

#include <nlohmann/json.hpp>

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tauloop::study {

struct Record {
  std::string where;  ///< The file and the line, for errors.
  std::vector<std::pair<std::string, nlohmann::json>> cells = {};

  /// It is an entry of a YAML or JSON list, where `text_file` and `reference_file` name files.
  bool may_name_files = false;
  bool is_of_a_table = false;  ///< So every cell is text, even one that spells a list.
};

struct ListFile {
  std::string path;
  std::string_view text;  ///< UTF-8.

  /// The names that the prompts' column may have, in lower case. They tell a table's header from a
  /// title above it, and a table in JSON from a single record.
  std::vector<std::string> prompt_columns;

  std::function<void(Record)> add;  ///< Is given each record. A lone text is one cell with no name.
  std::vector<std::string>* notices;

  bool names_prompts(std::string_view column) const;
};

/// CSV or TSV with a header. Another delimiter than the usual one is taken if the header has it.
void read_table(const ListFile& file, char usual_delimiter);

/// JSON Lines, or one JSON document in any of the shapes that data frames and data sets export.
void read_json(const ListFile& file);

/// A prompt a line.
void read_plain_lines(const ListFile& file);

/// An entry of a YAML list. Its scalars stay text as they were typed, so that 007 keeps its zeros.
Record record_of(const internal::Node& entry);

nlohmann::json json_of(const internal::Node& node);

/// The messages of a conversation, as the OpenAI API or ShareGPT writes them.
std::vector<Message> messages_in(const nlohmann::json& list, const std::string& where);

}  // namespace tauloop::study
