// CSV and TSV, through libcsv.

#include "prompts/records.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace tauloop::study {
namespace {

using internal::trimmed;

constexpr std::size_t max_columns = 1000;

/// The header is looked for this far, in rows that are not blank.
constexpr std::size_t most_title_rows = 20;

struct Dialect {
  char delimiter = ',';
  bool quotes = true;   ///< If not, a quotation mark is a character like any other.
  bool strict = true;   ///< Whether a quotation mark out of place is an error.
  bool padded = false;  ///< Whether spaces around a cell are layout, as in "a, b".
};

struct Row {
  int line = 0;
  std::vector<std::string> cells = {};
};

/// Gives a text's rows one at a time, and passes over blank ones.
class RowReader {
 public:
  RowReader(std::string_view text, Dialect dialect) : rest_(text) {
    csv_init(&parser_, dialect.strict ? CSV_STRICT | CSV_STRICT_FINI : 0);
    csv_set_delim(&parser_, static_cast<unsigned char>(dialect.delimiter));
    csv_set_quote(&parser_, dialect.quotes ? '"' : '\0');
    csv_set_blk_size(&parser_, 1 << 16);  // Its buffer grows by this much at a time.
    if (dialect.padded) {
      csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
    } else {
      csv_set_space_func(&parser_, [](unsigned char /*letter*/) { return 0; });
    }
  }
  RowReader(const RowReader&) = delete;
  RowReader& operator=(const RowReader&) = delete;
  ~RowReader() { csv_free(&parser_); }

  /// Nothing at the end of the text, or at a misplaced quotation mark.
  std::optional<Row> next() {
    while (!rest_.empty() && failed_at_ == 0) {
      Row row = read_row();
      while (!row.cells.empty() && trimmed(row.cells.back()).empty()) row.cells.pop_back();
      if (!row.cells.empty() && failed_at_ == 0) return row;
    }
    return std::nullopt;
  }

  /// The first line of the row that could not be read, or 0.
  int failed_at() const { return failed_at_; }

 private:
  /// Feeds the parser a line at a time, so that a row knows its line, and every line end is LF.
  Row read_row() {
    row_ = {line_ + 1};
    for (in_row_ = true; in_row_ && !rest_.empty();) {
      const std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
      rest_.remove_prefix(line.size());
      rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
      ++line_;
      if (line_ == row_.line && trimmed(line).empty()) return {};
      if (!feed(line) || !feed("\n")) break;
    }
    if (in_row_) failed_at_ = row_.line;
    return std::move(row_);
  }

  bool feed(std::string_view text) {
    const auto on_cell = [](void* bytes, std::size_t size, void* reader) {
      std::vector<std::string>& cells = static_cast<RowReader*>(reader)->row_.cells;
      // Past the limit, only whether there is more matters. Excel pads rows to 16,384 cells.
      if (cells.size() < max_columns || (cells.size() == max_columns && size > 0))
        cells.emplace_back(static_cast<const char*>(bytes), size);
    };
    const auto on_row = [](int /*terminator*/, void* reader) {
      static_cast<RowReader*>(reader)->in_row_ = false;
    };
    return csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this) == text.size();
  }

  csv_parser parser_{};
  std::string_view rest_;
  Row row_;
  bool in_row_ = false;
  int line_ = 0;
  int failed_at_ = 0;
};

struct Header {
  Row row;
  Dialect dialect;
  std::size_t rows_above = 0;
};

std::optional<Header> header_under(const ListFile& file, char delimiter) {
  RowReader reader(file.text, {.delimiter = delimiter, .strict = false, .padded = true});
  for (std::size_t above = 0; above <= most_title_rows; ++above) {
    std::optional<Row> row = reader.next();
    if (!row) break;
    if (std::ranges::any_of(row->cells, [&](const auto& cell) { return file.names_prompts(cell); }))
      return Header{std::move(*row), {delimiter}, above};
  }
  return std::nullopt;
}

/// The text from the start of a line, which is counted from 1.
std::string_view from_line(std::string_view text, int line) {
  for (; line > 1 && !text.empty(); --line) {
    text.remove_prefix(std::min(text.size() - 1, text.find_first_of("\r\n")));
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return text;
}

/// The first row that names the prompts' column, under whichever delimiter shows it soonest.
Header find_header(const ListFile& file, char usual_delimiter) {
  std::optional<Header> best;
  for (const char delimiter : {usual_delimiter, ',', ';', '\t', '|'}) {
    std::optional<Header> found = header_under(file, delimiter);
    if (found && (!best || found->row.line < best->row.line)) best = std::move(found);
  }
  if (!best) {
    const std::string_view start = trimmed(file.text);
    throw InputError(fmt::format(
        "{}: the table has no column named '{}'; its first row is: {}\n  Add a header, or name the "
        "prompts' column in the study, as in columns: {{prompt: question}}",
        file.path, file.prompt_columns[0],
        start.substr(0, std::min<std::size_t>(200, start.find_first_of("\r\n")))));
  }
  // A reference may well begin with a space, so spaces are kept unless the header has them too.
  const std::string_view line = from_line(file.text, best->row.line);
  const std::string_view names = line.substr(0, line.find_first_of("\r\n"));
  best->dialect.padded = names.find(std::string{best->dialect.delimiter, ' '}) != names.npos;
  return *best;
}

std::vector<std::string> column_names(const Header& header, const std::string& where) {
  if (header.row.cells.size() > max_columns)
    throw InputError(fmt::format("{}: past the limit of {} columns", where, max_columns));
  std::vector<std::string> names;
  for (const std::string& cell : header.row.cells) {
    // pandas writes its index under no name.
    std::string name = trimmed(cell).empty() ? fmt::format("column {}", names.size() + 1)
                                             : std::string(trimmed(cell));
    if (std::ranges::count(names, name) > 0)
      throw InputError(fmt::format("{}: two columns are named '{}'; rename one", where, name));
    names.push_back(std::move(name));
  }
  return names;
}

/// Data sets write TSV with no quoting at all, and people type 5" into a CSV. If the quotation
/// marks are not a table's, they are text, provided that every row then fits the header. In a CSV,
/// no cell may begin with one: that is more likely a quoted cell with a slip in it.
void settle_quoting(std::string_view table, Header& header, const std::string& path) {
  RowReader quoted(table, header.dialect);
  while (quoted.next()) {
  }
  if (quoted.failed_at() == 0) return;
  header.dialect.quotes = false;
  const auto looks_quoted = [&](const std::string& cell) {
    return header.dialect.delimiter != '\t' && trimmed(cell).starts_with('"');
  };
  RowReader plain(table, header.dialect);
  for (bool first = true; const std::optional<Row> row = plain.next(); first = false) {
    const bool fits = row->cells.size() <= header.row.cells.size() &&
                      std::ranges::none_of(row->cells, looks_quoted);
    if (fits && !(first && row->cells[0].starts_with('"'))) continue;
    throw InputError(fmt::format(
        R"({}:{}: a quotation mark is out of place, or is never closed. Put a cell that holds one )"
        R"(in quotes, and double the mark: "a 5"" nail")",
        path, header.row.line - 1 + quoted.failed_at()));
  }
}

}  // namespace

void read_table(const ListFile& file, char usual_delimiter) {
  if (file.text.find('\0') != file.text.npos)
    throw InputError(file.path + " holds a NUL, as UTF-16 does; save it as UTF-8");
  Header header = find_header(file, usual_delimiter);
  const auto place_of = [&](int line) {
    return fmt::format("{}:{}", file.path, header.row.line - 1 + line);
  };
  const std::vector<std::string> names = column_names(header, place_of(1));
  if (header.rows_above > 0) {
    file.notices->push_back(fmt::format("note: {}: this is the header; {} above it left out",
                                        place_of(1), internal::counted(header.rows_above, "row")));
  }
  const std::string_view table = from_line(file.text, header.row.line);
  settle_quoting(table, header, file.path);

  RowReader reader(table, header.dialect);
  const std::optional<Row> first = reader.next();
  while (std::optional<Row> row = reader.next()) {
    Record record{.where = place_of(row->line), .is_of_a_table = true};
    if (first && row->cells == first->cells) {
      throw InputError(record.where +
                       ": this is the header again, or a prompt that looks like it; " +
                       "remove the row");
    }
    if (row->cells.size() > names.size()) {
      throw InputError(fmt::format(
          "{}: the row has {} cells, but the header names {}. Name every column, and put a cell "
          "that holds {} in quotes",
          record.where, row->cells.size(), names.size(),
          header.dialect.delimiter == '\t' ? "a tab"
                                           : fmt::format("'{}'", header.dialect.delimiter)));
    }
    if (row->cells.size() == 1 && names.size() > 1 && row->cells[0].starts_with('#')) {
      throw InputError(record.where + ": this may be a comment or a prompt; a table has no " +
                       "comments, so remove the row, or fill another of its cells");
    }
    row->cells.resize(names.size());
    for (std::size_t i = 0; i < names.size(); ++i)
      record.cells.emplace_back(names[i], std::move(row->cells[i]));
    file.add(std::move(record));
  }
}

}  // namespace tauloop::study
