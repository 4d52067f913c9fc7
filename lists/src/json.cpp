// JSON Lines, JSON and YAML.

#include "json_cursor.hpp"
#include "json_layout.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/json.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <optional>

namespace tauloop::lists {
namespace {

using internal::trimmed;
using nlohmann::json;
using Shape = Layout::Shape;

[[noreturn]] void refuse_table(const ListFile& file, const json::exception& error) {
  throw InputError(
      fmt::format("{} is not a table of {}s: {}", file.input.name(), file.noun(), error.what()));
}

void add_records_in(json document, const Layout& layout, const ListFile& file) {
  json records;
  try {
    records = records_in(std::move(document), layout, file);
  } catch (const json::exception& error) {
    refuse_table(file, error);
  }
  Place place{file.input.name()};
  for (json& record : records) {
    ++place.entry;
    file.add({place, std::move(record)});
  }
}

void add_records_in(const internal::Node& yaml, const ListFile& file) {
  json document = json_of(yaml);
  const Layout layout = layout_of(document, file);
  if (layout.shape != Shape::record) return add_records_in(std::move(document), layout, file);
  if (file.is_log && !document.is_null()) file.add({{file.input.name(), 1}, std::move(document)});
}

void read_json_lines(const ListFile& file) {
  for_each_line(file.input, [&](std::string_view line, std::uint64_t number) {
    if (trimmed(line).empty() || line.starts_with('#') || line.starts_with("//")) return;
    Record record{{file.input.name(), number}, {}};
    try {
      record.value = internal::parse_data(line, "");
    } catch (const json::exception& error) {
      throw InputError(fmt::format("{}: not valid JSON Lines: {}", record.place.name(),
                                   file.is_log ? cause_of(error) : error.what()));
    } catch (const InputError& past_limit) {
      throw InputError(record.place.name() + past_limit.what());
    }
    file.add(std::move(record));
  });
}

/// Reads JSON values, and holds no more than an entry of a list of records at a time.
class ValueReader {
 public:
  explicit ValueReader(const ListFile& file) : file_(file), input_(file.input), cursor_(input_) {}

  void read() {
    for (bool first = true; cursor_.next() != 0; first = false) {
      if (cursor_.next() == '[' && !file_.is_record(json::array({cursor_.first_entry()}))) {
        read_list(nullptr);
        continue;
      }
      const std::uint64_t line = input_.line();
      std::optional<json> value = first ? read_first_value() : cursor_.value();
      if (!value) continue;
      const bool is_a_line = first && input_.line() == line;
      // Only a value that stands alone can be a table.
      const Layout layout = first ? layout_of(*value, file_) : Layout{};
      if (layout.shape != Shape::record && cursor_.next() == 0)
        return add_records_in(std::move(*value), layout, file_);
      file_.add({{input_.name(), file_.is_log ? line : 1}, std::move(*value)});
      if (is_a_line && cursor_.next() != 0 && input_.line() > line) return read_json_lines(file_);
    }
  }

 private:
  /// `columns` names the cells of each entry, if those are lists.
  void read_list(const json* columns) {
    Place place{input_.name()};
    cursor_.for_each_entry([&] {
      ++place.entry;
      if (file_.is_log) place.line = input_.line();
      json entry = cursor_.value();
      try {
        if (columns != nullptr) entry = with_names(*columns, entry);
      } catch (const json::exception&) {
        throw InputError(place.name() + ": the row does not have a cell for each column");
      }
      file_.add({place, std::move(entry)});
    });
  }

  /// Nothing if it is an object around a long list of records, which have then been added.
  std::optional<json> read_first_value() {
    if (cursor_.next() != '{') return cursor_.value();
    if (std::optional<json> whole = cursor_.short_value()) return whole;
    const std::uint64_t line = input_.line();
    json object = json::object();
    std::uint64_t bytes_held = 0;
    std::optional<Layout> streamed;
    cursor_.for_each_member([&](const std::string& key) {
      if (cursor_.next() == '[' && key == "index" && object.contains("columns"))
        return cursor_.for_each_entry([&] { cursor_.value(); });
      if (cursor_.next() == '[' && !streamed && (streamed = read_if_records(object, key))) return;
      const std::uint64_t start = input_.offset();
      object[key] = cursor_.value();
      bytes_held += key.size() + input_.offset() - start;
      if (bytes_held > max_record_bytes || object.size() > most_members)
        input_.refuse_long_record(line);
    });
    if (!streamed) return object;
    if (layout_of(object, file_) != *streamed) {
      throw InputError(fmt::format(
          "{}:{}: the records were read from '{}', but what follows it may hold records too; save "
          "one list in a file",
          input_.name(), line, streamed->key));
    }
    return std::nullopt;
  }

  /// Reads the list that comes next if, by its first entry, it has the object's records. That entry
  /// stands for the list in the object.
  std::optional<Layout> read_if_records(json& object, const std::string& key) {
    const json first = cursor_.first_entry();
    if (key != "data" && !(first.is_object() && file_.is_record(first))) return std::nullopt;
    object[key] = json::array({first});
    const Layout layout = layout_of(object, file_);
    if (layout != Layout{Shape::wrapped, key} && layout != Layout{Shape::split, key})
      return std::nullopt;
    read_list(layout.shape == Shape::split ? &object["columns"] : nullptr);
    return layout;
  }

  static constexpr std::size_t most_members = 1'000'000;

  const ListFile& file_;
  Input& input_;
  JsonCursor cursor_;
};

bool is_one_value(const ListFile& file) {
  try {
    internal::parse_data(file.input.held(), file.input.name());
    return true;
  } catch (const json::parse_error&) {
    return false;
  } catch (const json::exception& error) {
    refuse_table(file, error);
  }
}

/// Whether a text that is not valid JSON was meant as one list or object, and not as JSON Lines.
bool begins_a_document(std::string_view text) {
  const std::string_view start = trimmed(text);
  const std::string_view first_line = start.substr(0, start.find('\n'));
  return (start.starts_with('[') && !json::accept(first_line)) || trimmed(first_line) == "{";
}

}  // namespace

void read_json(const ListFile& file) {
  file.input.hold(1);
  const std::string_view text = file.input.held();
  if (!file.input.holds_the_rest() || is_one_value(file)) return ValueReader(file).read();
  if (!begins_a_document(text))
    return file.is_log ? ValueReader(file).read() : read_json_lines(file);
  // It may have been typed loosely, as YAML allows; and if not, that parser's error has the line.
  internal::Node loose;
  try {
    loose = internal::parse_yaml(text, file.input.name());
  } catch (const InputError&) {
    if (!file.is_log) throw;
    return ValueReader(file).read();
  }
  add_records_in(loose, file);
}

void read_yaml(const ListFile& file) {
  const std::string_view text = file.input.hold(internal::max_document_bytes + 1);
  add_records_in(internal::parse_yaml(text, file.input.name()), file);
}

}  // namespace tauloop::lists
