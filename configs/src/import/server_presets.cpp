// The INI file that llama-server's --models-preset takes: a section of flags for each model.

#include "formats.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/format.h>

#include <map>

namespace tauloop::internal::importing {
namespace {

/// The next line, without its comment and the blanks around it.
std::string_view take_line(std::string_view& text) {
  const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  return trimmed(line.substr(0, line.find_first_of(";#")));
}

bool is_header(std::string_view line) {
  return line.size() > 2 && line.starts_with('[') && line.find_first_of("]{\"") == line.size() - 1;
}

/// The key of a line such as "top-k = 40", or nothing.
std::string_view key_in(std::string_view line) {
  const std::string_view key = trimmed(line.substr(0, line.find('=')));
  const bool plain = key.size() < line.size() && key.find_first_of(" \t:{[\"") == key.npos;
  return plain ? key : "";
}

bool is_ini(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (!line.empty() && !is_header(line)) return !key_in(line).empty();
  }
  return false;
}

using Sections = std::map<std::string, std::vector<Flag>>;

Sections sections_in(std::string_view text, const std::string& origin) {
  Sections sections;
  std::string section = "default";  // llama.cpp's name for what comes before any header.
  std::size_t entries = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (line.empty()) continue;
    const std::string where = fmt::format("{}:{}", origin, number);
    if (++entries > max_document_nodes)
      throw InputError(
          fmt::format("{}: too large: the limit is {} values", where, max_document_nodes));
    if (is_header(line)) {
      section = trimmed(line.substr(1, line.size() - 2));
      sections[section].clear();  // As in llama.cpp, a repeated section replaces the first.
    } else if (const std::string key(key_in(line)); key.empty()) {
      throw InputError(where + ": a line of a preset file must be [name] or key = value");
    } else if (key != "version") {
      std::vector<Flag>& flags = sections[section];
      if (!key_of_flag(key).empty())
        flags.push_back({key, std::string(trimmed(line.substr(line.find('=') + 1))), where});
    }
  }
  return sections;
}

}  // namespace

std::optional<Source> read_server_presets(std::string_view text, const std::string& origin,
                                          const std::string& section) {
  if (!is_ini(text)) return std::nullopt;
  Sections sections = sections_in(text, origin);
  std::vector<Flag> flags = std::move(sections["*"]);
  sections.erase("*");
  const auto chosen =
      section.empty() && sections.size() == 1 ? sections.begin() : sections.find(section);
  const bool all_alike =
      std::ranges::all_of(sections, [](const auto& each) { return each.second.empty(); });
  if (chosen != sections.end()) {
    flags.insert(flags.end(), chosen->second.begin(), chosen->second.end());
  } else if (section != "*" && !(section.empty() && all_alike)) {
    Names names{"*"};
    for (const auto& [name, own] : sections) {
      if (names.size() < 30) names.push_back(printable(name));
    }
    throw InputError(fmt::format(
        "{}: {}; choose one with --section: {}", origin,
        section.empty() ? "it has settings for several models" : "it has no such section",
        fmt::join(names, ", ")));
  }
  // Unlike on a command line, a repeated bias or breaker replaces the one before.
  std::map<std::string, Flag> last;
  for (Flag& flag : flags) last[key_of_flag(flag.name)] = flag;
  flags.clear();
  for (auto& [key, flag] : last) flags.push_back(std::move(flag));
  Source source = from_flags(flags, origin);
  source.needs_a_setting = true;
  if (last.contains("samplers"))
    source.notes.emplace_back(
        "In a preset file a semicolon begins a comment, so `samplers` ends at the first, as in "
        "llama.cpp.");
  return source;
}

}  // namespace tauloop::internal::importing
