#pragma once

// The rows of a study's lists, before it is known what their columns mean.

#include <tauloop/internal/node.hpp>
#include <tauloop/lists/list_file.hpp>
#include <tauloop/models/language_model.hpp>

#include <nlohmann/json.hpp>

#include <string>
#include <utility>
#include <vector>

namespace tauloop::study {

struct Record {
  std::string where;  ///< The file and the line, for errors.

  /// A lone text is one cell with no name.
  std::vector<std::pair<std::string, nlohmann::json>> cells = {};

  /// It is an entry of a YAML or JSON list, where `text_file` and `reference_file` name files.
  bool may_name_files = false;
  bool is_of_a_table = false;  ///< So every cell is text, even one that spells a list.
};

Record record_of(lists::Record read);

/// An entry of a YAML list.
Record record_of(const internal::Node& entry);

/// A prompt a line. All of the file must be held.
void read_plain_lines(const lists::ListFile& file);

/// The messages of a conversation, as the OpenAI API or ShareGPT writes them.
std::vector<Message> messages_in(const nlohmann::json& list, const std::string& where);

}  // namespace tauloop::study
