#pragma once

// The records of a list file, whatever its format, before it is known what their columns mean.

#include <tauloop/internal/node.hpp>
#include <tauloop/lists/input.hpp>

#include <nlohmann/json.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::lists {

enum class Format : std::uint8_t { text, json, csv, tsv, yaml };

/// By the file's extension. Throws InputError for a spreadsheet, or the like.
Format format_of(const std::filesystem::path& path);

struct Place {
  std::string_view file;
  std::uint64_t line = 0;   ///< From 1, or 0 if it is not known.
  std::uint64_t entry = 0;  ///< In a JSON or YAML list, from 1; otherwise 0.

  /// For errors.
  std::string name() const;
};

struct Record {
  Place place;
  nlohmann::json value;  ///< An object with a member for each column, or a lone value.

  /// A table's columns, in order; otherwise empty. Each cell of a table is text, even one that
  /// spells a list.
  std::span<const std::string> columns = {};
};

/// Whether it is a list that begins as one of messages would.
bool is_conversation(const nlohmann::json& value);

struct ListFile {
  Input& input;

  /// The names that the column of texts may have, in lower case. They tell a table's header from a
  /// title above it, and a table in JSON from a single record.
  std::vector<std::string> text_columns;

  /// The end of the error for a table that has none of them.
  std::string advice_on_columns;

  std::function<void(Record)> add;
  std::function<void(const std::string&)> note;

  /// Whether a JSON value is one record for certain, though it may hold lists.
  std::function<bool(const nlohmann::json&)> is_record = is_conversation;

  /// A model wrote the texts. So blank ones count, a cell keeps its line ends, and JSON values may
  /// follow one another in any layout.
  bool is_log = false;

  /// What errors call a text.
  const char* noun() const { return is_log ? "text" : "prompt"; }

  bool names_texts(std::string_view column) const;

  /// Whether a table's header could be this line.
  bool looks_like_a_header(std::string_view line) const;
};

/// CSV or TSV with a header. Another delimiter than the usual one is taken if the header has it.
void read_table(const ListFile& file, char usual_delimiter);

/// JSON Lines, or a JSON document in any of the shapes that data frames and data sets export.
void read_json(const ListFile& file);

/// The same shapes in YAML. The file is held whole.
void read_yaml(const ListFile& file);

/// Its scalars stay text as they were typed, so that 007 keeps its zeros.
nlohmann::json json_of(const internal::Node& node);

}  // namespace tauloop::lists
