#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tauloop::lists {

/// A record is held whole, so this bounds the memory that a file of any size takes.
inline constexpr std::size_t max_record_bytes = 64 << 20;

/// How much of a long file is looked at, to tell how it was written.
inline constexpr std::size_t look_ahead_bytes = 1 << 20;

/// UTF-8 text, of which only the part between `skip` and `read_more` is in memory.
class Input {
 public:
  /// Fills the start of a buffer, and returns with how many bytes: 0 only at the end.
  using Source = std::function<std::size_t(std::span<char>)>;

  /// A text that is all in memory already, and outlives this. It is not checked.
  Input(std::string name, std::string_view text);

  /// `size` is in bytes, where it is known. A byte order mark is left out.
  Input(std::string name, Source source, std::optional<std::uint64_t> size);

  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  const std::string& name() const { return name_; }

  /// What has been read and not skipped, in whole characters. It is valid until more is read.
  std::string_view held() const { return held_; }

  /// Whether nothing follows what is held.
  bool holds_the_rest() const { return ended_ && fault_.empty(); }

  /// The line on which `held` begins, from 1.
  std::uint64_t line() const { return line_; }

  /// How many bytes have been skipped.
  std::uint64_t offset() const { return offset_; }

  /// Returns false at the end. Throws InputError if what comes next is not UTF-8 text, or if more
  /// than a record is held.
  bool read_more();

  /// Reads until `count` bytes are held, or all the rest, and returns what is held.
  std::string_view hold(std::size_t count) {
    while (held_.size() < count && read_more()) {
    }
    return held_;
  }

  /// Reads until the line that has the byte at `from` is held, and returns where it ends, before
  /// its LF. With `or_cr`, a CR ends it too.
  std::size_t hold_line(std::size_t from = 0, bool or_cr = false);

  void skip(std::size_t count);

  [[noreturn]] void refuse_long_record(std::uint64_t line) const;

 private:
  void admit(std::string_view bytes);

  std::string name_;
  Source source_;
  std::optional<std::uint64_t> size_;
  std::string buffer_;
  std::string_view held_;
  std::size_t unfinished_ = 0;  ///< The bytes after `held_` that may be the start of a character.
  std::uint64_t bytes_read_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t line_ = 1;
  bool ended_ = false;
  std::string fault_;  ///< Is thrown only once the text before it has been used.
};

/// Calls `use(line, number)` for each line, without its line end.
void for_each_line(Input& input, const std::function<void(std::string_view, std::uint64_t)>& use);

}  // namespace tauloop::lists
