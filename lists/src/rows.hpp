#pragma once

// A table's rows, through libcsv.

#include <tauloop/lists/input.hpp>

#include <csv.h>

#include <optional>
#include <string>
#include <vector>

namespace tauloop::lists {

inline constexpr std::size_t max_columns = 1000;

struct Dialect {
  char delimiter = ',';
  bool quotes = true;   ///< If not, a quotation mark is a character like any other.
  bool strict = true;   ///< Whether a quotation mark out of place is an error.
  bool padded = false;  ///< Whether spaces around a cell are layout, as in "a, b".

  /// This many cells of a row are kept as they stand, even if they are blank. With none, blank
  /// cells at a row's end are left out, and every line end in a cell becomes LF.
  std::size_t exact_cells = 0;
};

struct Row {
  std::uint64_t line = 0;
  std::vector<std::string> cells = {};  ///< None if the row is blank.
};

class RowReader {
 public:
  RowReader(Input& input, Dialect dialect, std::uint64_t first_line = 1);
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  ~RowReader() { csv_free(&parser_); }

  /// Nothing at the end of the text, or at a misplaced quotation mark.
  std::optional<Row> next();
  std::optional<Row> next_not_blank();

  void take_quotes_as_text() { csv_set_quote(&parser_, '\0'); }

  /// The line on which the next row begins.
  std::uint64_t line() const { return line_; }

  /// The first line of the row that could not be read, or 0.
  std::uint64_t failed_at() const { return failed_at_; }

  /// Whether that row's only fault is that the text ends in it.
  bool ran_out() const { return ran_out_; }

 private:
  bool feed(std::string_view text);

  Input& input_;
  std::size_t exact_cells_;
  csv_parser parser_{};
  Row row_;
  bool in_row_ = false;
  bool ran_out_ = false;
  std::uint64_t line_;
  std::uint64_t failed_at_ = 0;
};

}  // namespace tauloop::lists
