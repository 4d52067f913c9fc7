// CSV and TSV: their header, and their dialect.

#include "rows.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>
#include <tauloop/lists/list_file.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace tauloop::lists {
namespace {

using internal::trimmed;

/// The header is looked for this far, in rows that are not blank.
constexpr std::size_t most_title_rows = 20;

struct Header {
  Row row;
  Dialect dialect;
  std::size_t rows_above = 0;
};

/// The whole lines that come next, to try a dialect on.
std::string_view lines_ahead(Input& input) {
  input.hold_line(0, true);
  const std::string_view held = input.hold(look_ahead_bytes);
  return input.holds_the_rest() ? held : held.substr(0, held.find_last_of("\r\n") + 1);
}

std::optional<Header> header_under(const ListFile& file, std::string_view text, char delimiter) {
  Input trial(file.input.name(), text);
  RowReader reader(trial, {.delimiter = delimiter, .strict = false, .padded = true});
  for (std::size_t above = 0; above <= most_title_rows; ++above) {
    std::optional<Row> row = reader.next_not_blank();
    if (!row) break;
    if (std::ranges::any_of(row->cells, [&](const auto& cell) { return file.names_texts(cell); }))
      return Header{std::move(*row), {delimiter}, above};
  }
  return std::nullopt;
}

/// The text from the start of a line, which is counted from 1.
std::string_view from_line(std::string_view text, std::uint64_t line) {
  for (; line > 1 && !text.empty(); --line) {
    text.remove_prefix(std::min(text.size() - 1, text.find_first_of("\r\n")));
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return text;
}

/// The first row that names the column of texts, under whichever delimiter shows it soonest. The
/// rows above it are skipped.
Header find_header(const ListFile& file, char usual_delimiter) {
  const std::string_view text = lines_ahead(file.input);
  if (text.find('\0') != text.npos)
    throw InputError(file.input.name() + " holds a NUL, as UTF-16 does; save it as UTF-8");
  std::optional<Header> best;
  for (const char delimiter : {usual_delimiter, ',', ';', '\t', '|'}) {
    std::optional<Header> found = header_under(file, text, delimiter);
    if (found && (!best || found->row.line < best->row.line)) best = std::move(found);
  }
  if (!best) {
    const std::string_view start = trimmed(text);
    throw InputError(fmt::format(
        "{}: the table has no column named '{}'; its first row is: {}\n  Add a header, or {}",
        file.input.name(), file.text_columns[0],
        start.substr(0, std::min<std::size_t>(200, start.find_first_of("\r\n"))),
        file.advice_on_columns));
  }
  // A reference may well begin with a space, so spaces are kept unless the header has them too.
  const std::string_view line = from_line(text, best->row.line);
  const std::string_view names = line.substr(0, line.find_first_of("\r\n"));
  best->dialect.padded = names.find(std::string{best->dialect.delimiter, ' '}) != names.npos;
  if (file.is_log) best->dialect.exact_cells = best->row.cells.size();
  file.input.skip(text.size() - line.size());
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

[[noreturn]] void refuse_quotes(const Place& place) {
  throw InputError(place.name() + R"(: a quotation mark is out of place, or is never closed. )" +
                   R"(Put a cell that holds one in quotes, and double the mark: "a 5"" nail")");
}

/// Whether a row makes sense with its quotation marks taken as text. In a CSV, no cell may begin
/// with one: that is more likely a quoted cell with a slip in it.
bool fits_unquoted(const Row& row, const Header& header) {
  const auto looks_quoted = [&](const std::string& cell) {
    return header.dialect.delimiter != '\t' && trimmed(cell).starts_with('"');
  };
  return row.cells.size() <= header.row.cells.size() &&
         std::ranges::none_of(row.cells, looks_quoted) &&
         !(row.line == header.row.line && row.cells[0].starts_with('"'));
}

/// Data sets write TSV with no quoting at all, and people type 5" into a CSV. If the quotation
/// marks in the lines ahead are not a table's, they are text, provided that every row then fits.
void settle_quoting(Input& input, RowReader& reader, Header& header) {
  const std::string_view text = lines_ahead(input);
  Input quoted_text(input.name(), text);
  RowReader quoted(quoted_text, header.dialect, reader.line());
  while (quoted.next()) {
  }
  if (quoted.failed_at() == 0 || (quoted.ran_out() && !input.holds_the_rest())) return;
  header.dialect.quotes = false;
  reader.take_quotes_as_text();
  Input plain_text(input.name(), text);
  RowReader plain(plain_text, header.dialect, reader.line());
  while (const std::optional<Row> row = plain.next_not_blank()) {
    if (!fits_unquoted(*row, header)) refuse_quotes({input.name(), quoted.failed_at()});
  }
}

Record record_in(Row row, const Place& place, std::span<const std::string> names, char delimiter) {
  if (row.cells.size() > names.size()) {
    throw InputError(fmt::format(
        "{}: the row has {} cells, but the header names {}. Name every column, and put a cell "
        "that holds {} in quotes",
        place.name(), row.cells.size(), names.size(),
        delimiter == '\t' ? "a tab" : fmt::format("'{}'", delimiter)));
  }
  row.cells.resize(names.size());
  Record record{place, nlohmann::json::object(), names};
  for (std::size_t i = 0; i < names.size(); ++i) record.value[names[i]] = std::move(row.cells[i]);
  return record;
}

}  // namespace

void read_table(const ListFile& file, char usual_delimiter) {
  Input& input = file.input;
  Header header = find_header(file, usual_delimiter);
  const std::string where = Place{input.name(), header.row.line}.name();
  const std::vector<std::string> names = column_names(header, where);
  if (header.rows_above > 0) {
    file.note(fmt::format("note: {}: this is the header; {} above it left out", where,
                          internal::counted(header.rows_above, "row")));
  }

  RowReader reader(input, header.dialect, header.row.line);
  // Rows read the same either way until the first quotation mark, however far in that is.
  bool is_settled = false;
  const auto next_row = [&](std::size_t bytes_ahead) {
    if (!is_settled && input.held().substr(0, bytes_ahead).find('"') != std::string_view::npos) {
      settle_quoting(input, reader, header);
      is_settled = true;
    }
    return reader.next();
  };
  const std::optional<Row> first = next_row(lines_ahead(input).size());
  while (std::optional<Row> row = next_row(is_settled ? 0 : input.hold_line(0, true))) {
    if (row->cells.empty()) continue;
    const Place place{input.name(), row->line};
    if (!header.dialect.quotes && !fits_unquoted(*row, header)) refuse_quotes(place);
    if (first && row->cells == first->cells) {
      throw InputError(
          fmt::format("{}: this is the header again, or a {} that looks like it; remove the row",
                      place.name(), file.noun()));
    }
    if (row->cells.size() == 1 && names.size() > 1 && row->cells[0].starts_with('#')) {
      throw InputError(
          fmt::format("{}: this may be a comment or a {}; a table has no comments, so remove the "
                      "row, or fill another of its cells",
                      place.name(), file.noun()));
    }
    file.add(record_in(std::move(*row), place, names, header.dialect.delimiter));
  }
  if (reader.failed_at() > 0) refuse_quotes({input.name(), reader.failed_at()});
}

}  // namespace tauloop::lists
