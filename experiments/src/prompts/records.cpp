#include "prompts/records.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

namespace tauloop::study {

Record record_of(lists::Record read) {
  Record record{.where = read.place.name(),
                .may_name_files = read.place.entry > 0,
                .is_of_a_table = !read.columns.empty()};
  if (record.is_of_a_table) {
    for (const std::string& name : read.columns)
      record.cells.emplace_back(name, std::move(read.value[name]));
  } else if (read.value.is_object()) {
    for (const auto& cell : read.value.items())
      record.cells.emplace_back(cell.key(), std::move(cell.value()));
  } else {
    record.cells.emplace_back("", std::move(read.value));
  }
  return record;
}

Record record_of(const internal::Node& entry) {
  Record record = record_of(lists::Record{{entry.where}, lists::json_of(entry)});
  record.may_name_files = true;
  return record;
}

void read_plain_lines(const lists::ListFile& file) {
  const bool ends_as_a_list = internal::trimmed(file.input.held()).ends_with(']');
  std::size_t comments = 0;
  std::size_t prompts = 0;
  std::size_t objects = 0;
  bool has_header = false;
  lists::for_each_line(file.input, [&](std::string_view line, std::uint64_t number) {
    if (internal::trimmed(line).empty()) return;
    if (line == "#" || line.starts_with("# ")) {
      ++comments;
      return;
    }
    const lists::Place place{file.input.name(), number};
    if (line[0] == '#') {
      throw InputError(place.name() + ": this may be a comment or a prompt: put a space after a " +
                       "comment's #, and such a prompt in a .jsonl or .yaml list");
    }
    if (prompts++ == 0) has_header = file.looks_like_a_header(line);
    if (line.starts_with("{\"") || (line.starts_with('[') && ends_as_a_list)) ++objects;
    file.add({place, line});
  });
  const auto note = [&](const std::string& text) {
    file.note(fmt::format("note: {}: {}", file.input.name(), text));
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
