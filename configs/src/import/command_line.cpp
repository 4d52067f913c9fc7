// A command line of llama.cpp's, as people keep one: alone, or in a shell script or a batch file.

#include "formats.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/format.h>

#include <utility>

namespace tauloop::internal::importing {
namespace {

struct Word {
  std::string text;
  std::size_t line;
  bool begins_command;
  bool is_open = false;  ///< It has a quote that never closes.

  bool is_flag() const { return text.size() > 1 && text[0] == '-' && !parse_number<double>(text); }
  bool has_long_dash() const { return text.starts_with("\u2013") || text.starts_with("\u2014"); }
  bool has_variable() const { return text.find_first_of("$%") != text.npos; }
};

/// Splits text as a shell does, but expands nothing and runs nothing.
class Splitter {
 public:
  explicit Splitter(std::string_view text) : text_(text) {}

  std::vector<Word> words() {
    while (place_ < text_.size() && words_.size() <= max_document_nodes) step();
    return std::move(words_);
  }

 private:
  void step() {
    const char letter = text_[place_++];
    // sh, cmd and PowerShell each have their own mark for a line that goes on.
    const bool goes_on = (letter == '\\' || letter == '^' || letter == '`') && skip_line_end();
    if (goes_on || letter == ' ' || letter == '\t') {
      in_word_ = false;
    } else if (!in_word_ && begins_comment(place_ - 1)) {
      place_ = std::min(text_.find_first_of("\r\n", place_), text_.size());
    } else if (letter == '\n' || letter == '\r') {
      --place_;
      skip_line_end();
      in_word_ = false;
      // A flag cannot begin a command, so its line goes on from the last, as in a block of YAML.
      const std::size_t next = text_.find_first_not_of(" \t", place_);
      new_command_ = new_command_ || (next != text_.npos &&
                                      std::string_view("-#\r\n").find(text_[next]) == text_.npos);
    } else if (letter == ';' || letter == '&' || letter == '|') {
      in_word_ = false;
      new_command_ = true;
    } else if (letter == '"' || letter == '\'') {
      read_quoted(letter);
    } else if (letter == '\\' && place_ < text_.size() &&
               std::string_view(" \"';\\*").find(text_[place_]) != text_.npos) {
      word().text += text_[place_++];  // Any other backslash is kept, as in a path on Windows.
    } else {
      word().text += letter;
    }
  }

  /// In a script, a batch file or an INI file.
  bool begins_comment(std::size_t place) const {
    const std::string start = lower_case(text_.substr(place, 4));
    return start[0] == '#' || (new_command_ && (start == "rem " || start.starts_with("::") ||
                                                start.starts_with("; ")));
  }

  bool skip_line_end() {
    const std::size_t next = text_.find_first_not_of(" \t", place_);
    if (next == text_.npos || (text_[next] != '\n' && text_[next] != '\r')) return false;
    place_ = next + (text_.substr(next, 2) == "\r\n" ? 2 : 1);
    ++line_;
    return true;
  }

  void read_quoted(char quote) {
    Word& quoted = word();
    for (; place_ < text_.size() && text_[place_] != quote; ++place_) {
      const std::string_view pair = text_.substr(place_, 2);
      if (quote == '"' && (pair == "\\\"" || pair == "\\\\")) ++place_;
      line_ += text_[place_] == '\n' ? 1 : 0;
      quoted.text += text_[place_];
    }
    quoted.is_open = place_++ >= text_.size();
  }

  Word& word() {
    if (!std::exchange(in_word_, true))
      words_.push_back({"", line_, std::exchange(new_command_, false)});
    return words_.back();
  }

  std::string_view text_;
  std::size_t place_ = 0;
  std::size_t line_ = 1;
  bool in_word_ = false;
  bool new_command_ = true;
  std::vector<Word> words_;
};

bool is_program(const Word& word) {
  const std::string name = lower_case(word.text.substr(word.text.find_last_of("/\\=") + 1));
  const std::string stem = name.ends_with(".exe") ? name.substr(0, name.size() - 4) : name;
  return stem == "llama-server" || stem == "llama-cli" || stem == "llama-completion" ||
         stem.starts_with("llama.cpp:server");  // Its container.
}

std::string name_of_flag(const Word& word) {
  const std::string name = word.text.substr(0, word.text.find('='));
  return name.substr(std::min(name.find_first_not_of('-'), name.size()));
}

class CommandLine {
 public:
  CommandLine(std::vector<Word> words, const std::string& origin)
      : words_(std::move(words)), origin_(origin) {}

  std::optional<Source> read() {
    if (!find_command()) return std::nullopt;
    if (words_.size() > max_document_nodes)
      fail(words_.back(), fmt::format("too large: the limit is {} words", max_document_nodes));
    if (words_.back().is_open) fail(words_.back(), "this quote is never closed");
    for (std::size_t i = 0; i < words_.size(); ++i) {
      if (i < first_ || i >= end_) read_outside(words_[i]);
    }
    for (std::size_t i = first_; i < end_; ++i) read_argument(i);
    Source source = from_flags(flags_, origin_);
    source.losses.insert(source.losses.end(), losses_.begin(), losses_.end());
    source.notes.emplace_back(
        "Settings in the model's own file fill in for flags that are not given; import that to see "
        "them.");
    return source;
  }

 private:
  /// Finds the program's arguments. The text may also be those alone.
  bool find_command() {
    bool found = false;
    for (std::size_t i = 0; i < words_.size(); ++i) {
      const bool bare =
          i == 0 && words_[0].text.starts_with("--") && !name_of_flag(words_[0]).empty();
      const bool runs =
          is_program(words_[i]) &&
          (words_.size() == 1 || (i + 1 < words_.size() && !words_[i + 1].begins_command &&
                                  (words_[i + 1].text.starts_with('-') ||
                                   words_[i + 1].has_long_dash() || words_[i + 1].has_variable())));
      if ((!bare && !runs) || i < end_) continue;
      if (found)
        fail(words_[i],
             "a second command begins here; copy the one that you want into a file of its own");
      found = true;
      first_ = bare ? 0 : i + 1;
      for (end_ = i + 1; end_ < words_.size() && !words_[end_].begins_command;) ++end_;
    }
    return found;
  }

  void read_argument(std::size_t place) {
    const Word& word = words_[place];
    if (word.has_long_dash() && !key_of_flag(name_of_flag({word.text.substr(3), 0, false})).empty())
      fail(word, "a flag begins with a long dash, as a word processor writes it; type --");
    if (!word.is_flag()) {
      const bool is_value =
          place > first_ && words_[place - 1].is_flag() && word.text.find('@') == word.text.npos;
      if (word.has_variable() && !is_value) lose(word, "a variable, which may hold more flags");
      return;
    }
    Flag flag{name_of_flag(word), "true", where(word)};
    const std::string key = key_of_flag(flag.name);
    const bool takes_value = !known_spelling(key).empty() && key != "ignore_eos";
    const bool has_next = place + 1 < end_ && !words_[place + 1].is_flag();
    if (const std::size_t equals = word.text.find('='); equals != word.text.npos) {
      flag.value = word.text.substr(equals + 1);
    } else if (takes_value && has_next) {
      // In a list of YAML, a dash stands before each word.
      flag.value = words_[place + (words_[place + 1].text == "-" && place + 2 < end_ ? 2 : 1)].text;
    } else if (takes_value) {
      fail(word, printable(word.text) + " has no value");
    }
    const bool is_number = !setting_spelled(key).empty() && key != "dry_sequence_breakers";
    if ((is_number || key == "samplers") && Word{flag.value, 0, false}.has_variable())
      fail(word, "--" + printable(flag.name) + " is given a variable; write its value");
    flags_.push_back(std::move(flag));
  }

  /// A variable of llama.cpp's counts, although a flag wins over it. Any other setting is reported.
  void read_outside(const Word& word) {
    // In a systemd unit, "Environment=" comes before a variable.
    const std::string text =
        word.text.substr(word.text.starts_with("Environment=") ? word.text.find('=') + 1 : 0);
    const std::size_t mark = text.find_first_of("=:");
    const std::string name = text.substr(0, mark);
    if (name.starts_with("LLAMA_ARG_") && mark != name.npos && text[mark] == '=') {
      flags_.push_back({name, text.substr(mark + 1), where(word)});
    } else if (text.starts_with("--") &&
               !setting_spelled(key_of_flag(name_of_flag(word))).empty()) {
      fail(word,
           printable(name) + " is outside the command; move it there, or import the flags alone");
    } else if (text.ends_with(':') && !setting_spelled(key_of_flag(name)).empty()) {
      lose(word, printable(name) + ", which is outside the command");
    }
  }

  void lose(const Word& word, const std::string& reason) {
    if (losses_.size() < 10)
      losses_.push_back(fmt::format("a word on line {} ({})", word.line, reason));
  }

  std::string where(const Word& word) const { return fmt::format("{}:{}", origin_, word.line); }

  [[noreturn]] void fail(const Word& word, const std::string& cause) const {
    throw InputError(where(word) + ": " + cause);
  }

  std::vector<Word> words_;
  const std::string& origin_;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  std::vector<Flag> flags_;
  Names losses_;
};

}  // namespace

std::optional<Source> read_command_line(std::string_view text, const std::string& origin) {
  return CommandLine(Splitter(text).words(), origin).read();
}

}  // namespace tauloop::internal::importing
