#include "fields.hpp"

#include <tauloop/internal/settings.hpp>
#include <tauloop/io/json.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

namespace tauloop::scanning {
namespace {

using nlohmann::json;

const json no_text;

constexpr auto usual_text_names = std::to_array<std::string_view>(
    {"response", "output", "completion", "reply", "generation", "generated_text", "output_text",
     "model_output", "content", "message", "responses", "outputs", "completions", "generations"});
constexpr auto conversation_names =
    std::to_array<std::string_view>({"messages", "conversations", "conversation"});

/// Where there is no `prompt`, all of these that a record has make it up.
constexpr auto usual_prompt_names =
    std::to_array<std::string_view>({"system", "instruction", "question", "input", "messages",
                                     "conversations", "conversation", "request"});

bool is_named(std::string_view column, std::string_view name) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  };
  return std::ranges::equal(column, name, {}, lower, lower);
}

bool is_one_of(std::string_view column, std::span<const std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return is_named(column, name); });
}

const json::object_t& columns_in(const json& record) {
  return record.get_ref<const json::object_t&>();
}

/// A name in its own letter case wins.
const json* column_named(const json& record, std::string_view name) {
  if (!record.is_object()) return nullptr;
  const json* found = nullptr;
  for (const auto& [column, value] : columns_in(record)) {
    if (is_named(column, name) && (found == nullptr || column == name)) found = &value;
  }
  return found;
}

/// Whether it logs an error, which explains why it lacks a text.
bool has_failed(const json& value) {
  const json* error = column_named(value, "error");
  if (error == nullptr) return false;
  return error->is_string() ? !error->get_ref<const std::string&>().empty() : error->is_object();
}

/// Follows a dotted path. A column may have dots in its own name, as when a table was flattened.
const json* value_at(const json& value, std::string_view path) {
  if (value.is_null()) return &value;
  if (const json* whole = column_named(value, path)) return whole;
  const std::string_view step = path.substr(0, path.find('.'));
  const json* inner = column_named(value, step);
  if (value.is_array()) {
    const auto position = internal::parse_number<std::uint64_t>(step);
    if (position && *position < value.size()) inner = &value[*position];
  }
  if (inner == nullptr) return has_failed(value) ? &no_text : nullptr;
  return step == path ? inner : value_at(*inner, path.substr(step.size() + 1));
}

bool holds(const json& whole, const json* part) {
  return &whole == part ||
         (whole.is_structured() &&
          std::ranges::any_of(whole, [&](const json& each) { return holds(each, part); }));
}

bool leads_into(const std::optional<std::string>& path, std::string_view column) {
  return path && path->find('.') == column.size() &&
         is_named(column, std::string_view(*path).substr(0, column.size()));
}

/// A table holds conversations, replies and nested values as JSON text.
void parse_cells(lists::Record& record, const Options& options) {
  for (auto& [column, cell] : record.value.get_ref<json::object_t&>()) {
    const std::string& text = cell.get_ref<const std::string&>();
    const bool is_nested = is_one_of(column, conversation_names) ||
                           leads_into(options.field, column) ||
                           leads_into(options.prompt_field, column);
    const bool may_be_a_reply = text.starts_with('{') && text.find(R"("choices")") != text.npos;
    if (is_nested && text.empty()) {
      cell = nullptr;
    } else if ((is_nested || may_be_a_reply) && json::accept(text)) {
      json parsed = internal::parse_data(text, record.place.name());
      // A model may write JSON with choices too, as for a quiz, and that is a text.
      if (is_nested || (parsed.contains("object") && is_reply(parsed))) cell = std::move(parsed);
    }
  }
}

std::string list_of_columns(const lists::Record& record) {
  constexpr std::size_t most_shown = 20;
  std::vector<std::string> names(record.columns.begin(), record.columns.end());
  if (names.empty()) {
    for (const auto& cell : record.value.items()) names.push_back(cell.key().substr(0, 40));
  }
  if (names.size() > most_shown) {
    names.resize(most_shown);
    names.emplace_back("...");
  }
  return names.empty() ? "there are none" : fmt::format("there are: {}", fmt::join(names, ", "));
}

}  // namespace

std::vector<std::string> Fields::text_columns() const {
  if (options_.field) {
    const std::string path = internal::lower_case(*options_.field);
    return {path, path.substr(0, path.find('.'))};
  }
  std::vector<std::string> names{"text"};
  names.insert(names.end(), usual_text_names.begin(), usual_text_names.end());
  names.insert(names.end(), conversation_names.begin(), conversation_names.end());
  return names;
}

bool Fields::is_record(const json& value) const {
  if (!value.is_object()) return has_messages(value);
  // A table of columns has nothing but lists, or nothing but objects.
  const bool has_a_cell = std::ranges::any_of(value, &json::is_primitive);
  return std::ranges::any_of(candidates_in(value), [&](const Column& column) {
    return has_a_cell || column.value->is_primitive() || is_of_the_api(*column.value);
  });
}

std::vector<Fields::Column> Fields::candidates_in(const json& record) const {
  if (!record.is_object()) return {{"", &record}};
  const std::string_view wanted = options_.field ? std::string_view(*options_.field) : "text";
  const json* named = options_.field ? value_at(record, wanted) : column_named(record, wanted);
  if (named != nullptr && (options_.field || named->is_string())) return {{wanted, named}};
  if (options_.field) return {};
  if (is_message(record) || (record.contains("object") && is_reply(record))) return {{"", &record}};
  if (named != nullptr && !is_reply(record)) return {{wanted, named}};

  const auto columns_named = [&](const auto& names) {
    std::vector<Column> found;
    for (const auto& [column, value] : columns_in(record)) {
      if (is_one_of(column, names)) found.push_back({column, &value});
    }
    return found;
  };
  std::vector<Column> usual = columns_named(usual_text_names);
  if (usual.size() == 1) return usual;
  if (usual.empty() && is_reply(record)) return {{"", &record}};
  std::vector<Column> replies;
  for (const auto& [column, value] : columns_in(record)) {
    if (is_reply(value)) replies.push_back({column, &value});
  }
  if (!replies.empty()) return replies;
  return usual.empty() ? columns_named(conversation_names) : usual;
}

Fields::Column Fields::text_column_of(const lists::Record& record) const {
  const std::vector<Column> found = candidates_in(record.value);
  if (found.size() == 1) return found[0];
  if (found.empty() && has_failed(record.value)) return {"", &no_text};
  const std::string problem =
      found.empty()
          ? fmt::format("no column is named '{}'", options_.field.value_or("text"))
          : fmt::format("the text may be '{:.40}' or '{:.40}'", found[0].name, found[1].name);
  throw InputError(fmt::format("{}: {}; {}\n  Name the texts' column with --field",
                               record.place.name(), problem, list_of_columns(record)));
}

void Fields::read_prompt(const lists::Record& record, const json* text) {
  prompt_.clear();
  if (!record.value.is_object()) return;
  const json* named = options_.prompt_field ? value_at(record.value, *options_.prompt_field)
                                            : column_named(record.value, "prompt");
  // A text that was its own prompt would excuse its own loop.
  const auto add = [&](const json& value) {
    if (!holds(value, text)) append_prompt(value, prompt_);
  };
  if (named != nullptr) {
    found_prompt_ = true;
    add(*named);
  } else if (!options_.prompt_field) {
    for (const std::string_view name : usual_prompt_names) {
      if (const json* part = column_named(record.value, name)) add(*part);
    }
  } else if (prompt_error_.empty()) {
    prompt_error_ =
        fmt::format("{}: --prompt-field is '{}', but no column has that name; {}",
                    record.place.name(), *options_.prompt_field, list_of_columns(record));
    if (!record.columns.empty()) finish();  // A table's other rows have no other columns.
  }
}

void Fields::read(lists::Record& record, const std::function<void(const Text&)>& use) {
  if (!record.columns.empty()) parse_cells(record, options_);
  const auto [name, text] = text_column_of(record);
  read_prompt(record, text);
  try {
    if (text->is_string() && is_one_of(name, conversation_names) && !record.columns.empty())
      throw Misshapen(R"(it must be JSON, such as [{"role": "user", "content": "Hello"}])");
    // As in a study's lists, where a data frame may have made a number of a text.
    if ((text->is_number() || text->is_boolean()) && record.place.entry > 0)
      return use({.content = text->dump()});
    for_each_text(*text, prompt_, use);
  } catch (const Misshapen& fault) {
    throw InputError(fmt::format("{}: {}{}", record.place.name(),
                                 name.empty() ? "" : fmt::format("in '{:.40}': ", name),
                                 fault.what()));
  }
}

void Fields::finish() const {
  if (!found_prompt_ && !prompt_error_.empty()) throw InputError(prompt_error_);
}

}  // namespace tauloop::scanning
