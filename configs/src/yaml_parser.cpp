#include "builder.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/core.h>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>
#include <utility>

namespace tauloop::internal {
namespace {

class YamlEvents final : public YAML::EventHandler, public Builder {
 public:
  YamlEvents(std::string text, const std::string& origin, bool numbered)
      : Builder(origin), numbered_(numbered), text_(std::move(text)) {
    // The parser's lines and columns leave out a byte order mark, and the zeros of UTF-16.
    std::erase(text_, '\0');
    line_starts_.push_back(std::min(text_.size(), text_.find_first_not_of("\xEF\xBB\xBF\xFE\xFF")));
    for (std::size_t end = 0; (end = text_.find('\n', end)) != text_.npos;)
      line_starts_.push_back(++end);
  }

  std::size_t line(const YAML::Mark& mark) const {
    return numbered_ ? static_cast<std::size_t>(mark.line + 1) : 0;
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    leaf({.bare = !spells_null(mark)}, line(mark), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    alias(line(mark), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const bool glued =
        std::exchange(last_end_, mark.pos + static_cast<int>(value.size())) + 1 == mark.pos;
    leaf({.kind = Node::Kind::scalar,
          .text = value,
          .quoted = tag == "!" || tag == "tag:yaml.org,2002:str",
          .glued = glued},
         line(mark), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, line(mark), anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::map, line(mark), anchor);
  }

  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  /// The parser reports a missing value as it does `null`, but at the place of whatever follows.
  bool spells_null(const YAML::Mark& mark) const {
    const auto number = static_cast<std::size_t>(mark.line);
    if (number >= line_starts_.size()) return false;
    const std::size_t place = line_starts_[number] + static_cast<std::size_t>(mark.column);
    const std::string word = lower_case(text_.substr(std::min(place, text_.size()), 4));
    return word == "null" || word.starts_with('~') || word.starts_with('&') ||
           word.starts_with('!');
  }

  bool numbered_;
  std::string text_;
  std::vector<std::size_t> line_starts_;
  int last_end_ = -2;
};

/// The likeliest cause of a syntax error on this line, which may lie in the one before.
std::string cause_near(const std::string& text, int line) {
  std::istringstream lines(text);
  std::string content;
  for (int number = 0; number <= line && std::getline(lines, content); ++number) {
    if (number < line - 1) continue;
    if (content.find('\t') < content.find_first_not_of(" \t"))
      return "; indent with spaces, not a tab";
    if (content.starts_with("```")) return "; remove the Markdown fence";
    if (content.find(no_break_space) != content.npos)
      return "; there is a no-break space here, so type a plain one";
  }
  return "; check the indent, and put quotes around text with a colon";
}

Node parse(std::string text, const std::string& origin, bool numbered) {
  // A lone CR ends a line in YAML, but yaml-cpp reads on, so a comment would swallow the file.
  const bool wide = text.find('\0') != text.npos;
  for (std::size_t i = 0; !wide && i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  // yaml-cpp queues every token of a bracketed line before it reports any.
  constexpr std::string_view marks = "[{,:-?&*!";
  if (std::ranges::count_if(text, [=](char letter) { return marks.find(letter) != marks.npos; }) >
      4 * std::ptrdiff_t{max_document_nodes}) {
    throw InputError(
        fmt::format("{}: too large: the limit is {} values", origin, max_document_nodes));
  }
  std::istringstream stream(text);
  YamlEvents builder(text, origin, numbered);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    Node document = builder.take();
    if (document.where.empty()) document.where = origin;
    // A closing "---" starts an empty document, which is harmless; anything more would be ignored.
    const bool second = parser.HandleNextDocument(builder);
    const Node extra = builder.take();
    if (extra.kind != Node::Kind::null || (second && parser.HandleNextDocument(builder))) {
      extra.fail(
          "a second YAML document begins here, and only one is read; "
          "remove the '---' or check the indent");
    }
    return document;
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}: not valid YAML at column {}: {}{}",
                                 builder.where(builder.line(error.mark)), error.mark.column + 1,
                                 error.msg, cause_near(text, error.mark.line)));
  }
}

}  // namespace

Node parse_yaml(std::string_view text, const std::string& origin) {
  if (text.size() > max_document_bytes) {
    throw InputError(
        fmt::format("{}: larger than the limit of {} MiB", origin, max_document_bytes >> 20));
  }
  if (looks_like_json(text)) {
    try {
      return parse_json(text, origin);
    } catch (const JsonSyntaxError&) {
      // YAML's own brackets look the same, but it has no such comments.
      if (text[text.find_first_not_of(" \t\r\n")] == '/') throw;
    }
  }
  return parse(std::string(text), origin, true);
}

void apply_override(Node& document, const std::string& assignment) {
  // Every value keeps a copy of its origin, so a long one is cut, between two UTF-8 characters.
  std::size_t shown = std::min<std::size_t>(assignment.size(), 100);
  while (shown > 0 && (assignment[shown] & 0xC0) == 0x80) --shown;
  const std::string origin =
      "--set " + assignment.substr(0, shown) + (shown < assignment.size() ? "..." : "");
  const std::size_t equals = assignment.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw InputError(origin + ": expected KEY=VALUE, such as controller.tau=4");
  }
  document.set(assignment.substr(0, equals), parse(assignment.substr(equals + 1), origin, false));
}

}  // namespace tauloop::internal
