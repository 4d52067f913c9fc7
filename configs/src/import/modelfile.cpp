#include "formats.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/import.hpp>

#include <fmt/format.h>

#include <map>

namespace tauloop::internal {
namespace {

constexpr std::string_view blanks = " \t\r";
const Names modelfile_commands{"from",    "parameter", "template", "system", "adapter", "license",
                               "message", "requires",  "renderer", "parser", "draft"};

class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {
    if (text_.find('\n') == text_.npos) std::ranges::replace(text_, '\r', '\n');
  }

  std::size_t line() const { return line_; }
  std::size_t column() const { return place_ - line_start_ + 1; }

  /// Goes to the next line's first word, past blank lines and comments. False at the end.
  bool next_command() {
    for (skip_blanks(); rest().starts_with('#') || rest().starts_with('\n'); skip_blanks())
      finish_line();
    return !rest().empty();
  }

  std::string_view word() {
    const std::string_view taken = take(rest().find_first_of(" \t\r\n"));
    skip_blanks();
    return taken;
  }

  /// The rest of the line, or a quoted block of any number of lines. Nothing if that never closes.
  std::optional<std::string_view> value() {
    std::string_view quote;
    if (rest().starts_with('"')) quote = "\"";
    if (rest().starts_with(R"(""")")) quote = R"(""")";
    std::string_view taken;
    if (quote.empty()) {
      taken = take(rest().find_first_of("#\n"));
      taken = taken.substr(0, taken.find_last_not_of(blanks) + 1);
    } else {
      const std::size_t end = closing(quote);
      if (end == text_.npos) return std::nullopt;
      taken = take(end + quote.size()).substr(quote.size(), end - quote.size());
    }
    finish_line();
    return taken;
  }

 private:
  std::string_view rest() const { return std::string_view(text_).substr(place_); }

  /// Only a quote at the end of a line closes a value, so the value may hold others.
  std::size_t closing(std::string_view quote) const {
    std::size_t end = rest().find(quote, quote.size());
    for (; end != text_.npos; end = rest().find(quote, end + 1)) {
      const std::size_t next = rest().find_first_not_of(blanks, end + quote.size());
      const bool comment = next != text_.npos && next > end + quote.size() && rest()[next] == '#';
      if (next == text_.npos || rest()[next] == '\n' || comment) break;
    }
    return end;
  }

  void skip_blanks() { take(rest().find_first_not_of(blanks)); }

  void finish_line() {
    take(rest().find('\n'));
    take(1);
  }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest().substr(0, size);
    line_ += static_cast<std::size_t>(std::ranges::count(taken, '\n'));
    if (const std::size_t last = taken.rfind('\n'); last != taken.npos)
      line_start_ = place_ + last + 1;
    place_ += taken.size();
    return taken;
  }

  std::string text_;
  std::size_t place_ = 0;
  std::size_t line_ = 1;
  std::size_t line_start_ = 0;
};

}  // namespace

/// Every config file is asked this, so it reads only as far as the first word outside comments.
bool is_modelfile(std::string_view text) {
  const char line_end = text.find('\n') != text.npos ? '\n' : '\r';
  std::size_t start = text.find_first_not_of(" \t\r\n");
  while (start != text.npos && text[start] == '#')
    start = text.find_first_not_of(" \t\r\n", text.find(line_end, start));
  if (start == text.npos) return false;
  const std::string_view word = text.substr(start, text.find_first_of(" \t\r\n", start) - start);
  return importing::among(modelfile_commands, lower_case(word));
}

Node importing::parse_modelfile(std::string_view text, const std::string& origin) {
  std::map<std::string, Node> parameters;
  for (Cursor cursor(text); cursor.next_command();) {
    const auto refuse = [&](std::size_t column, const std::string& cause) {
      throw InputError(fmt::format("{0}:{1}: not a valid Modelfile at line {1}, column {2}: {3}",
                                   origin, cursor.line(), column, cause));
    };
    const std::size_t line = cursor.line();
    const std::size_t start = cursor.column();
    const std::string command = lower_case(cursor.word());
    if (!among(modelfile_commands, command))
      refuse(start,
             "a line must begin with a command, such as FROM or PARAMETER, and then a plain space");
    const bool named = command == "parameter" || command == "message";
    const std::size_t name_column = cursor.column();
    const std::string name = named ? lower_case(cursor.word()) : "";
    if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != name.npos)
      refuse(name_column, "write PARAMETER, the name, a plain space and the value");
    const std::size_t column = cursor.column();
    const std::optional<std::string_view> value = cursor.value();
    if (!value) refuse(column, "this quote is never closed");
    if (command != "parameter") continue;
    if (parameters.size() > 1000)
      refuse(start, "there are more than 1000 parameters, which is the limit");
    parameters[name] = {.kind = Node::Kind::scalar,
                        .key = name,
                        .where = fmt::format("{}:{}:{}", origin, line, column),
                        .text = std::string(*value)};
  }
  Node map{.kind = Node::Kind::map, .where = origin};
  for (auto& [name, node] : parameters) map.children.push_back(std::move(node));
  return map;
}

}  // namespace tauloop::internal
