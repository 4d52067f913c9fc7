#pragma once

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::internal {

inline constexpr std::size_t max_document_bytes = 4 << 20;
inline constexpr std::size_t max_document_depth = 32;

/// Of values, and of bytes of text, after aliases are expanded.
inline constexpr std::size_t max_document_nodes = 200'000;
inline constexpr std::size_t max_expanded_bytes = 64 << 20;

/// It comes with text that was pasted from a page, and looks like a space.
inline constexpr std::string_view no_break_space = "\xC2\xA0";

/// A YAML value that remembers where it was written, so that every error can say so.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key = {};    ///< As written, if this is an entry of a map.
  std::string where = {};  ///< "file:line", or the command-line argument.
  std::string text = {};
  bool quoted = false;
  bool glued = false;  ///< One character parts it from the value before, as in [0,7].
  bool bare = false;   ///< It is null because nothing follows its key.
  std::vector<Node> children = {};

  /// The entry with this lower-case key, in whatever case it was written; or null.
  const Node* find(std::string_view name) const;

  /// Puts `value` at a dotted path, making maps on the way.
  void set(std::string_view path, Node value);

  /// The same text for the same keys and values, in whatever order or style they were written.
  std::string canonical() const;

  /// The values in it, itself included, and a further one for each 100 bytes of their text.
  std::size_t weight() const;

  /// Throws an InputError that begins with where this was written.
  [[noreturn]] void fail(const std::string& message) const;
};

/// Whether a config's `loop_guard` turns the guard on. Unlike other stages it needs no options, so
/// it may also be bare, `true` or `false`.
bool turns_guard_on(const Node& loop_guard);

/// Parses a single YAML or JSON document, and refuses repeated keys. `origin` names it in errors.
Node parse_yaml(std::string_view text, const std::string& origin);

struct JsonSyntaxError : InputError {
  using InputError::InputError;
};

bool looks_like_json(std::string_view text);

/// JSON alone, with comments. An error quotes nothing of the text.
Node parse_json(std::string_view text, const std::string& origin);

/// For what Config::json wrote. That has every key, so it can pass limits which its source kept to.
Node parse_own_json(std::string_view text);

/// Applies KEY=VALUE, where the value is YAML.
void apply_override(Node& document, const std::string& assignment);

}  // namespace tauloop::internal
