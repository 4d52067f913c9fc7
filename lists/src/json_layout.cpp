#include "json_layout.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::lists {
namespace {

using nlohmann::json;
using Shape = Layout::Shape;

json records_from_columns(const json& columns, const json& texts, const std::string& path,
                          const char* noun) {
  std::vector<std::string> index;
  for (const auto& cell : texts.items()) index.push_back(cell.key());
  // The parser has sorted the index as text. This puts "10" after "9".
  std::ranges::stable_sort(index, {}, &std::string::size);
  json rows(index.size(), json::object());
  for (const auto& column : columns.items()) {
    const json& cells = column.value();
    if (cells.type() != texts.type() || cells.size() != texts.size()) {
      throw InputError(fmt::format("{}: the column '{}' does not have a value for each of the {}",
                                   path, column.key(), internal::counted(index.size(), noun)));
    }
    for (std::size_t row = 0; row < index.size(); ++row)
      rows[row][column.key()] = cells.is_array() ? cells[row] : cells.value(index[row], json());
  }
  return rows;
}

/// In a log, a list of tags or scores beside other members is more likely a part of one record.
bool may_hold_records(const json& document, const std::string& key, const ListFile& file) {
  const json& value = document[key];
  if (!value.is_array() || file.is_record(value)) return false;
  return !file.is_log || document.size() == 1 || key == "data" || key == "columns" ||
         (!value.empty() && value[0].is_object());
}

}  // namespace

Layout layout_of(const json& document, const ListFile& file) {
  if (!document.is_structured() || file.is_record(document)) return {};
  if (document.is_array()) return {Shape::list};
  std::vector<std::string> lists;
  for (const auto& part : document.items()) {
    if (file.names_texts(part.key())) {
      if (!part.value().is_structured() || is_conversation(part.value())) return {};
      return {Shape::columns, part.key()};
    }
    if (may_hold_records(document, part.key(), file)) lists.push_back(part.key());
  }
  if (std::ranges::count(lists, "columns") + std::ranges::count(lists, "data") == 2)
    return {Shape::split, "data"};
  return lists.size() == 1 ? Layout{Shape::wrapped, lists[0]} : Layout{};
}

json records_in(json document, const Layout& layout, const ListFile& file) {
  if (layout.shape == Shape::list) return document;
  json& entries = document[layout.key];
  if (layout.shape == Shape::columns)
    return records_from_columns(document, entries, file.input.name(), file.noun());
  if (layout.shape == Shape::split) {
    for (json& cells : entries) cells = with_names(document["columns"], cells);
  }
  return std::move(entries);
}

json with_names(const json& columns, const json& cells) {
  json record = json::object();
  for (std::size_t i = 0; i < columns.size(); ++i)
    record[columns[i].get<std::string>()] = cells.at(i);
  return record;
}

}  // namespace tauloop::lists
