#include "rows.hpp"

#include <tauloop/io/strings.hpp>

#include <algorithm>

namespace tauloop::lists {
namespace {

bool is_blank(std::string_view text) { return internal::trimmed(text).empty(); }

}  // namespace

RowReader::RowReader(Input& input, Dialect dialect, std::uint64_t first_line)
    : input_(input), exact_cells_(dialect.exact_cells), line_(first_line) {
  csv_init(&parser_, dialect.strict ? CSV_STRICT | CSV_STRICT_FINI : 0);
  csv_set_delim(&parser_, static_cast<unsigned char>(dialect.delimiter));
  if (!dialect.quotes) take_quotes_as_text();
  csv_set_blk_size(&parser_, 1 << 16);  // Its buffer grows by this much at a time.
  if (dialect.padded) {
    csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  } else {
    csv_set_space_func(&parser_, [](unsigned char /*letter*/) { return 0; });
  }
}

/// Feeds the parser a line at a time, so that a row knows its line.
std::optional<Row> RowReader::next() {
  if (failed_at_ > 0 || input_.hold(1).empty()) return std::nullopt;
  row_ = {line_};
  row_.cells.reserve(exact_cells_);
  const std::uint64_t start = input_.offset();
  bool has_quotes = false;
  for (in_row_ = true; in_row_;) {
    if (input_.offset() - start > max_record_bytes) input_.refuse_long_record(row_.line);
    const std::size_t length = input_.hold_line(0, true);
    const bool at_cr = input_.held().substr(length).starts_with('\r');
    const std::string_view held = input_.hold(at_cr ? length + 2 : 0);
    const std::string_view line = held.substr(0, length);
    const std::string_view end = held.substr(length, held.substr(length, 2) == "\r\n" ? 2 : 1);
    ran_out_ = held.empty();
    if (line_ == row_.line && is_blank(line)) {
      in_row_ = false;
    } else if (ran_out_ || !feed(line) || !feed(exact_cells_ > 0 && !end.empty() ? end : "\n")) {
      failed_at_ = row_.line;
      return std::nullopt;
    }
    has_quotes = has_quotes || line.find('"') != line.npos;
    input_.skip(length + end.size());
    ++line_;
  }
  // Spreadsheets pad a table with rows of bare delimiters, where "" is a text that is empty.
  const bool is_padding = !has_quotes && std::ranges::all_of(row_.cells, is_blank);
  while (row_.cells.size() > (is_padding ? 0 : exact_cells_) && is_blank(row_.cells.back()))
    row_.cells.pop_back();
  return std::move(row_);
}

std::optional<Row> RowReader::next_not_blank() {
  std::optional<Row> row = next();
  while (row && row->cells.empty()) row = next();
  return row;
}

bool RowReader::feed(std::string_view text) {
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

}  // namespace tauloop::lists
