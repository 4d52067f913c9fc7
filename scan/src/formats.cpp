#include "formats.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace tauloop::scanning {
namespace {

using lists::Format;
using lists::Input;

/// Where the next byte that is not white space is. A pipe is not waited on for more than that.
std::size_t next_mark(Input& input, std::size_t from) {
  for (; from < lists::look_ahead_bytes && from < input.hold(from + 1).size(); ++from) {
    if (!internal::trimmed(input.held().substr(from, 1)).empty()) break;
  }
  return std::min(from, input.held().size());
}

/// No more of it than the look-ahead, since a plain text may be a single line.
std::string_view line_from(Input& input, std::size_t start) {
  while (input.held().find('\n', start) == std::string_view::npos &&
         input.held().size() < start + lists::look_ahead_bytes && input.read_more()) {
  }
  const std::string_view rest = input.held().substr(start);
  return rest.substr(0, rest.find('\n'));
}

bool begins_as_json(Input& input) {
  const auto is_at = [&](std::size_t place, std::string_view marks) {
    return place < input.held().size() && marks.find(input.held()[place]) != marks.npos;
  };
  const std::size_t first = next_mark(input, 0);
  if (is_at(first, "{")) return is_at(next_mark(input, first + 1), "\"}");
  if (is_at(first, "[")) return is_at(next_mark(input, first + 1), "\"{]");
  // A story may open with a line of speech too, so the second line must be JSON as well.
  if (!is_at(first, "\"") || !nlohmann::json::accept(line_from(input, first))) return false;
  const std::size_t second = next_mark(input, first + line_from(input, first).size());
  return second == input.held().size() || nlohmann::json::accept(line_from(input, second));
}

/// Such as stdin, or a shell's <(...), whose names say nothing.
bool is_a_stream(const std::string& name) {
  std::error_code absent;
  return name == "-" || name == "/dev/stdin" || std::filesystem::is_other(name, absent);
}

Format format_by_name(const std::string& name) {
  const std::string kind = internal::lower_case(std::filesystem::path(name).extension().string());
  if (kind == ".gz" || kind == ".zst" || kind == ".bz2" || kind == ".xz" || kind == ".zip") {
    throw InputError(name + " is compressed; pipe it through zcat or the like, as in: " +
                     "zcat log.jsonl.gz | tauloop scan -");
  }
  try {
    return lists::format_of(name);
  } catch (const InputError& error) {
    throw InputError(name + ": " + error.what());
  }
}

}  // namespace

Format format_for(const lists::ListFile& file, const Options& options) {
  if (options.format) return *options.format;
  Input& input = file.input;
  if (const Format named = format_by_name(input.name()); named != Format::text) return named;
  const bool is_json = begins_as_json(input);
  // A stream with nothing in it is a log with no records.
  if (is_a_stream(input.name()) && !options.lines && (is_json || input.held().empty()))
    return Format::json;
  const std::string_view line = line_from(input, next_mark(input, 0)).substr(0, 4096);
  if (is_json || file.looks_like_a_header(line)) {
    file.note(fmt::format("note: {} is read as plain text, but it looks like {}", input.name(),
                          is_json ? "JSON; if it is, give --format json"
                                  : "a table with a header; if it is, give --format csv"));
  } else if (options.field || options.prompt_field) {
    file.note(fmt::format("note: {} is read as plain text, which has no fields; see --format",
                          input.name()));
  }
  return Format::text;
}

}  // namespace tauloop::scanning
