#pragma once

#include <tauloop/lists/input.hpp>

#include <nlohmann/json.hpp>

#include <functional>
#include <optional>

namespace tauloop::lists {

/// Steps through JSON of any length. It only finds where a value ends; the JSON library parses it.
class JsonCursor {
 public:
  explicit JsonCursor(Input& input) : input_(input) {}

  /// Passes over white space and comments, and returns the byte after them, or 0 at the end.
  char next();

  /// Takes the value that comes next.
  nlohmann::json value();

  /// The same, but it takes nothing if that would need more than the look-ahead to be read.
  std::optional<nlohmann::json> short_value();

  /// The first entry of the list that comes next, or null. Nothing is taken.
  nlohmann::json first_entry();

  /// Takes the list or the object that comes next. `take` must take each of its entries or values.
  void for_each_entry(const std::function<void()>& take);
  void for_each_member(const std::function<void(const std::string& key)>& take);

 private:
  char at(std::size_t offset);
  std::size_t after_comment(std::size_t start);
  std::size_t after_string(std::size_t start);
  std::optional<std::size_t> after_value(std::size_t start, bool only_if_short);
  std::string place_of(std::size_t offset) const;
  nlohmann::json parse(std::size_t start, std::size_t end) const;
  void for_each_until(char closing, const std::function<void()>& take);
  [[noreturn]] void refuse_next(std::string_view expected);

  Input& input_;
};

/// What the library says is wrong, without the text that it quotes, which may run to megabytes.
std::string cause_of(const nlohmann::json::exception& error);

}  // namespace tauloop::lists
