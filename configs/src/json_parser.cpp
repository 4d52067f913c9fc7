// JSON is read by a JSON parser: yaml-cpp refuses its surrogate pairs and the comments that editors
// allow, and takes "0,9" for a value and a key.

#include "builder.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/json.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace tauloop::internal {
namespace {

/// Advice on a syntax error between these two parts of a text, or nothing.
std::string_view likely_slip(std::string_view before, std::string_view rest) {
  if (rest.starts_with("NaN") || rest.starts_with("Infinity"))
    return "; JSON has no NaN or Infinity";
  const bool after_comma =
      before.substr(0, before.find_last_not_of(" \t\r\n0123456789") + 1).ends_with(',');
  if (!after_comma) return "";
  if (rest.starts_with('}') || rest.starts_with(']')) return "; remove the comma before it";
  return parse_number<int>(rest.substr(0, 1)) ? "; write a decimal point, not a comma" : "";
}

/// The end of the parser's message, such as "; expected '}'". A long one would be from the file.
std::string expectation_in(const std::string& message) {
  const std::size_t start = message.rfind("; expected ");
  return start != message.npos && message.size() - start < 50 ? message.substr(start) : "";
}

class JsonEvents final : public nlohmann::json_sax<Json> {
 public:
  JsonEvents(std::string_view text, const std::string& origin, std::size_t max_nodes)
      : text_(text), stream_(std::string(text)), builder_(origin, max_nodes) {}

  Node read() {
    Json::sax_parse(stream_, this, Json::input_format_t::json, true, true);
    return builder_.take();
  }

  bool null() override { return leaf({}); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override {
    return scalar(text);
  }
  bool string(string_t& text) override { return scalar(text, true); }
  bool key(string_t& text) override { return scalar(text, true); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Node::Kind::map); }
  bool start_array(std::size_t /*size*/) override { return open(Node::Kind::list); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    builder_.close();
    return true;
  }

  /// The parser's own message quotes the file, which may hold a secret.
  bool parse_error(std::size_t position, const std::string& token,
                   const Json::exception& error) override {
    const std::string message = error.what();
    // The position is the end of the unexpected token. For a string, its start is more use.
    const bool at_string =
        message.find(" - unexpected string") != message.npos && position <= text_.size();
    const std::size_t length = at_string ? token.size() : 1;
    const std::string_view before = text_.substr(0, position - std::min(position, length));
    const std::string_view rest = text_.substr(before.size());
    std::string_view hint = likely_slip(before, rest);
    if (hint.empty() && length > 1) hint = ", or a comma before it";
    const std::size_t line = line_at(before.size());
    const std::size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    throw JsonSyntaxError(
        fmt::format("{}: not valid JSON at line {}, column {}{}{}", builder_.where(line), line,
                    column, rest.empty() ? "; it is cut short" : expectation_in(message), hint));
  }

 private:
  /// Positions are asked for in order, but for that of an error.
  std::size_t line_at(std::size_t position) {
    if (position < counted_) counted_ = lines_ = 0;
    lines_ += static_cast<std::size_t>(
        std::ranges::count(text_.substr(counted_, position - counted_), '\n'));
    counted_ = position;
    return lines_ + 1;
  }

  /// After a number, the parser has read one character too many.
  std::size_t line() {
    return line_at(
        static_cast<std::size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in)) - 1);
  }

  bool scalar(std::string text, bool quoted = false) {
    return leaf({.kind = Node::Kind::scalar, .text = std::move(text), .quoted = quoted});
  }

  bool leaf(Node node) {
    builder_.leaf(std::move(node), line());
    return true;
  }

  bool open(Node::Kind kind) {
    builder_.open(kind, line());
    return true;
  }

  std::string_view text_;
  std::istringstream stream_;
  Builder builder_;
  std::size_t counted_ = 0;
  std::size_t lines_ = 0;
};

}  // namespace

bool looks_like_json(std::string_view text) {
  const std::string_view start =
      text.substr(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  return text.find('\0') == text.npos && (start.starts_with('{') || start.starts_with('[') ||
                                          start.starts_with("//") || start.starts_with("/*"));
}

Node parse_json(std::string_view text, const std::string& origin) {
  return JsonEvents(text, origin, max_document_nodes).read();
}

Node parse_own_json(std::string_view text) {
  return JsonEvents(text, "config", 2 * max_document_nodes).read();
}

}  // namespace tauloop::internal
