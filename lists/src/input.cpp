#include <tauloop/lists/input.hpp>

#include <tauloop/core/error.hpp>

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace tauloop::lists {
namespace {

std::uint64_t line_ends_in(std::string_view text) {
  std::uint64_t count = 0;
  for (std::size_t at = text.find('\n'); at != text.npos; at = text.find('\n', at + 1)) ++count;
  return count;
}

/// The length of the longest start that is UTF-8. The library takes a call for each character, so
/// ASCII is passed over a word at a time.
std::size_t length_of_utf8(std::string_view bytes) {
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  const auto is_ascii = [](char byte) { return (byte & 0x80) == 0; };
  while (at != end) {
    for (std::uint64_t word = 0; end - at >= 8; at += 8) {
      std::memcpy(&word, at, 8);
      if ((word & 0x8080808080808080) != 0) break;
    }
    at = std::find_if_not(at, end, is_ascii);
    const char* const next_ascii = std::find_if(at, end, is_ascii);
    at = utf8::find_invalid(at, next_ascii);
    if (at != next_ascii) break;
  }
  return static_cast<std::size_t>(at - bytes.data());
}

}  // namespace

Input::Input(std::string name, std::string_view text)
    : name_(std::move(name)), held_(text), ended_(true) {}

Input::Input(std::string name, Source source, std::optional<std::uint64_t> size)
    : name_(std::move(name)), source_(std::move(source)), size_(size) {}

bool Input::read_more() {
  if (!fault_.empty()) throw InputError(fault_);
  if (ended_) return false;
  if (held_.size() > max_record_bytes) refuse_long_record(line_);
  const std::size_t kept = held_.size() + unfinished_;
  if (kept > 0 && held_.data() != buffer_.data()) std::memmove(buffer_.data(), held_.data(), kept);
  // A short file gets a short buffer, since there may be thousands of them.
  const std::size_t room = size_ && *size_ < look_ahead_bytes ? *size_ + 4096 : look_ahead_bytes;
  buffer_.resize(std::max(buffer_.size(), kept + room));
  held_ = {buffer_.data(), held_.size()};
  const std::size_t count = source_({buffer_.data() + kept, room});
  bytes_read_ += count;
  ended_ = count == 0 || bytes_read_ == size_;
  admit({buffer_.data() + held_.size(), unfinished_ + count});
  return true;
}

/// Extends what is held by as many of the bytes after it as are text.
void Input::admit(std::string_view bytes) {
  const std::size_t nul = bytes.find('\0');
  const std::size_t valid = length_of_utf8(bytes.substr(0, nul));
  held_ = {held_.data(), held_.size() + valid};
  unfinished_ = bytes.size() - valid;
  if (offset_ == 0 && held_.starts_with("\xEF\xBB\xBF")) skip(3);
  constexpr std::size_t longest_character = 4;
  if (unfinished_ == 0 || (unfinished_ < longest_character && !ended_)) return;
  fault_ = fmt::format("{}:{}: {}; save it as UTF-8 or, if it is compressed, pipe it through zcat",
                       name_, line_ + line_ends_in(held_),
                       valid == nul ? "it holds a NUL, as UTF-16 does" : "it is not UTF-8");
}

std::size_t Input::hold_line(std::size_t from, bool or_cr) {
  do {
    const std::string_view rest = held_.substr(std::min(from, held_.size()));
    const auto is_end = [](char letter) { return letter == '\n' || letter == '\r'; };
    const std::size_t length =
        or_cr ? static_cast<std::size_t>(std::ranges::find_if(rest, is_end) - rest.begin())
              : rest.find('\n');
    if (length < rest.size()) return from + length;
    from += rest.size();
  } while (read_more());
  return held_.size();
}

void Input::skip(std::size_t count) {
  const std::string_view skipped = held_.substr(0, count);
  line_ += line_ends_in(skipped);
  offset_ += skipped.size();
  held_.remove_prefix(skipped.size());
}

void Input::refuse_long_record(std::uint64_t line) const {
  throw InputError(
      fmt::format("{}:{}: the record here is past the limit of {} MiB, or is never closed", name_,
                  line, max_record_bytes >> 20));
}

void for_each_line(Input& input, const std::function<void(std::string_view, std::uint64_t)>& use) {
  while (!input.hold(1).empty()) {
    const std::size_t end = input.hold_line();
    std::string_view line = input.held().substr(0, end);
    while (line.ends_with('\r')) line.remove_suffix(1);
    if (line.find('\r') != line.npos || line.find('\0') != line.npos) {
      throw InputError(
          fmt::format("{}:{}: the line holds a NUL or a lone CR; save the file as UTF-8 with LF or "
                      "CRLF line ends",
                      input.name(), input.line()));
    }
    use(line, input.line());
    input.skip(end + 1);
  }
}

}  // namespace tauloop::lists
