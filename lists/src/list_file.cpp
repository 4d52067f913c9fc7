#include <tauloop/lists/list_file.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::lists {

Format format_of(const std::filesystem::path& path) {
  const std::string kind = internal::lower_case(path.extension().string());
  if (kind == ".xlsx" || kind == ".xls" || kind == ".ods" || kind == ".parquet")
    throw InputError(fmt::format("{} files cannot be read; export it as CSV or JSON Lines", kind));
  if (kind == ".json" || kind == ".jsonl" || kind == ".ndjson") return Format::json;
  if (kind == ".yaml" || kind == ".yml") return Format::yaml;
  if (kind == ".csv") return Format::csv;
  return kind == ".tsv" ? Format::tsv : Format::text;
}

std::string Place::name() const {
  std::string text(file);
  if (line > 0) text += fmt::format(":{}", line);
  if (entry > 0) text += fmt::format(", entry {}", entry);
  return text;
}

bool is_conversation(const nlohmann::json& value) {
  return value.is_array() && !value.empty() && value[0].is_object() &&
         (value[0].contains("role") || value[0].contains("from"));
}

bool ListFile::names_texts(std::string_view column) const {
  return std::ranges::count(text_columns, internal::lower_case(internal::trimmed(column))) > 0;
}

bool ListFile::looks_like_a_header(std::string_view line) const {
  for (std::size_t start = 0, end = 0; end != line.npos; start = end + 1) {
    end = line.find_first_of(",;\t", start);
    if (names_texts(line.substr(start, end - start))) return true;
  }
  return false;
}

nlohmann::json json_of(const internal::Node& node) {
  using Kind = internal::Node::Kind;
  if (node.kind == Kind::null) return {};
  if (node.kind == Kind::scalar) return node.text;
  nlohmann::json made = node.kind == Kind::map ? nlohmann::json::object() : nlohmann::json::array();
  for (const internal::Node& child : node.children)
    (made.is_array() ? made.emplace_back() : made[child.key]) = json_of(child);
  return made;
}

}  // namespace tauloop::lists
