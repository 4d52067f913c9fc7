#pragma once

#include <tauloop/core/logits.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

namespace tauloop::internal {

/// For a sequence that keeps no tokens: a hash of them all, at each of its last lengths. That tells
/// its own earlier states from another sequence's, in a fixed amount of memory.
class Trail {
 public:
  static constexpr std::uint32_t unknown = 0;

  std::int64_t length() const { return length_; }

  std::uint32_t at(std::int64_t length) const {
    return length >= first_ && length <= length_ ? hashes_[place_of(length)] : unknown;
  }

  void add(Token token) {
    const std::uint64_t before = at(length_);
    const std::uint64_t mixed =
        (before << 32 | static_cast<std::uint32_t>(token)) * 0x9E3779B97F4A7C15;
    const auto hash = static_cast<std::uint32_t>(mixed >> 32) | 1;
    hashes_[place_of(++length_)] = before != unknown ? hash : unknown;
    first_ = std::max(first_, length_ - remembered + 1);
  }

  /// Goes to any length. If the hash there is not remembered, it is taken to be `hash`.
  void go_to(std::int64_t length, std::uint32_t hash = unknown) {
    if (length < first_ || length > length_) {
      first_ = length;
      hashes_[place_of(length)] = hash;
    }
    length_ = length;
  }

 private:
  static constexpr std::int64_t remembered = 256;
  static std::size_t place_of(std::int64_t length) {
    return static_cast<std::size_t>(length % remembered);
  }

  std::array<std::uint32_t, remembered> hashes_{1};
  std::int64_t first_ = 0;
  std::int64_t length_ = 0;
};

}  // namespace tauloop::internal
