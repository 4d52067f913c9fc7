// Plain text, JSON Lines, JSON and YAML.

#include "prompts/records.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/json.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace tauloop::study {
namespace {

using internal::Node;
using internal::trimmed;
using nlohmann::json;

/// Calls `use(line, where)` for each line that is not blank.
template <class Use>
void for_each_line(const ListFile& file, const Use& use) {
  int number = 0;
  for (std::string_view rest = file.text; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    ++number;
    while (line.ends_with('\r')) line.remove_suffix(1);
    if (line.find_first_not_of(" \t") == line.npos) continue;
    const std::string where = fmt::format("{}:{}", file.path, number);
    if (line.find_first_of(std::string_view("\r\0", 2)) != line.npos) {
      throw InputError(where + ": the line holds a NUL or a lone CR; save the file as UTF-8 " +
                       "with LF or CRLF line ends");
    }
    use(line, where);
  }
}

bool is_conversation(const json& value) {
  return value.is_array() && !value.empty() && value[0].is_object() &&
         (value[0].contains("role") || value[0].contains("from"));
}

Record record_in(json value, std::string where) {
  Record record{std::move(where)};
  if (value.is_object()) {
    for (auto cell = value.begin(); cell != value.end(); ++cell)
      record.cells.emplace_back(cell.key(), std::move(cell.value()));
  } else {
    record.cells.emplace_back("", std::move(value));
  }
  return record;
}

/// {"prompt": ["a", "b"]}, or pandas' default, {"prompt": {"0": "a", "1": "b"}}.
json rows_from_columns(const json& columns, const json& prompts, const std::string& path) {
  std::vector<std::string> index;
  for (const auto& cell : prompts.items()) index.push_back(cell.key());
  // The parser has sorted the index as text. This puts "10" after "9".
  std::ranges::stable_sort(index, {}, &std::string::size);
  json rows(index.size(), json::object());
  for (const auto& column : columns.items()) {
    const json& cells = column.value();
    if (cells.type() != prompts.type() || cells.size() != prompts.size()) {
      throw InputError(fmt::format("{}: the column '{}' does not have a value for each of the {}",
                                   path, column.key(), internal::counted(index.size(), "prompt")));
    }
    for (std::size_t row = 0; row < index.size(); ++row)
      rows[row][column.key()] = cells.is_array() ? cells[row] : cells.value(index[row], json());
  }
  return rows;
}

/// pandas' "split": {"columns": ["prompt"], "data": [["a"], ["b"]]}.
json rows_from_split(const json& table) {
  json rows = json::array();
  for (const json& cells : table["data"]) {
    json& row = rows.emplace_back(json::object());
    for (std::size_t i = 0; i < table["columns"].size(); ++i)
      row[table["columns"][i].get<std::string>()] = cells.at(i);
  }
  return rows;
}

/// The rows of a JSON document, or nothing if it is a single record.
std::optional<json> rows_in(json document, const ListFile& file) {
  if (is_conversation(document)) return std::nullopt;
  if (document.is_array()) return document;
  if (!document.is_object()) return std::nullopt;
  std::vector<std::string> lists;
  for (const auto& part : document.items()) {
    const json& value = part.value();
    if (file.names_prompts(part.key())) {
      if (!value.is_structured() || is_conversation(value)) return std::nullopt;
      return rows_from_columns(document, value, file.path);
    }
    if (value.is_array() && !is_conversation(value)) lists.push_back(part.key());
  }
  if (std::ranges::count(lists, "columns") + std::ranges::count(lists, "data") == 2)
    return rows_from_split(document);
  if (lists.size() == 1) return std::move(document[lists[0]]);  // Such as {"data": [...]}.
  return std::nullopt;
}

void read_json_lines(const ListFile& file) {
  for_each_line(file, [&](std::string_view line, const std::string& where) {
    if (line.starts_with('#') || line.starts_with("//")) return;
    try {
      file.add(record_in(internal::parse_data(line, where), where));
    } catch (const json::exception& error) {
      throw InputError(fmt::format("{}: not valid JSON Lines: {}", where, error.what()));
    }
  });
}

/// A name that a table's header would have, in the first line of a text.
bool looks_like_a_header(std::string_view line, const ListFile& file) {
  for (std::size_t start = 0, end = 0; end != line.npos; start = end + 1) {
    end = line.find_first_of(",;\t", start);
    if (file.names_prompts(line.substr(start, end - start))) return true;
  }
  return false;
}

}  // namespace

bool ListFile::names_prompts(std::string_view column) const {
  return std::ranges::count(prompt_columns, internal::lower_case(trimmed(column))) > 0;
}

json json_of(const Node& node) {
  if (node.kind == Node::Kind::null) return {};
  if (node.kind == Node::Kind::scalar) return node.text;
  json made = node.kind == Node::Kind::map ? json::object() : json::array();
  for (const Node& child : node.children)
    (made.is_array() ? made.emplace_back() : made[child.key]) = json_of(child);
  return made;
}

Record record_of(const Node& entry) {
  Record record = record_in(json_of(entry), entry.where);
  record.may_name_files = true;
  return record;
}

void read_json(const ListFile& file) {
  std::optional<json> rows;
  try {
    json document = internal::parse_data(file.text, file.path);
    rows = rows_in(document, file);
    if (!rows) return file.add(record_in(std::move(document), file.path + ":1"));
  } catch (const json::parse_error&) {
    // Several values are JSON Lines. A list may have been typed loosely, as YAML allows; and if
    // not, that parser's error has the line.
    const std::string_view start = trimmed(file.text);
    const std::string_view first_line = start.substr(0, start.find('\n'));
    const bool one_list = start.starts_with('[') && !json::accept(first_line);
    if (!one_list && trimmed(first_line) != "{") return read_json_lines(file);
    rows = rows_in(json_of(internal::parse_yaml(file.text, file.path)), file);
  } catch (const json::exception& error) {
    throw InputError(fmt::format("{} is not a table of prompts: {}", file.path, error.what()));
  }
  std::size_t number = 0;
  for (json& row : std::move(rows).value_or(json())) {
    Record record = record_in(std::move(row), fmt::format("{}, entry {}", file.path, ++number));
    record.may_name_files = true;
    file.add(std::move(record));
  }
}

void read_plain_lines(const ListFile& file) {
  std::size_t comments = 0;
  std::size_t prompts = 0;
  std::size_t objects = 0;
  bool has_header = false;
  for_each_line(file, [&](std::string_view line, const std::string& where) {
    if (line == "#" || line.starts_with("# ")) {
      ++comments;
      return;
    }
    if (line[0] == '#') {
      throw InputError(where + ": this may be a comment or a prompt: put a space after a " +
                       "comment's #, and such a prompt in a .jsonl or .yaml list");
    }
    if (prompts++ == 0) has_header = looks_like_a_header(line, file);
    if (line.starts_with("{\"") || (line.starts_with('[') && trimmed(file.text).ends_with(']')))
      ++objects;
    file.add(record_in(json(line), where));
  });
  const auto note = [&](const std::string& text) {
    file.notices->push_back(fmt::format("note: {}: {}", file.path, text));
  };
  if (comments > 0)
    note(fmt::format("lines that begin with '# ' are comments ({} here)", comments));
  if (objects > 0 || has_header) {
    note(fmt::format("each line is taken as a prompt, as it stands, but the file looks like {}",
                     objects > 0 ? "JSON Lines or JSON; if it is, name it .jsonl or .json"
                                 : "a table with a header; if it is, name it .csv or .tsv"));
  }
}

}  // namespace tauloop::study
