#pragma once

#include <tauloop/core/logits.hpp>

#include <cstdint>
#include <vector>

namespace tauloop::internal {

/// For a sequence that keeps no tokens: a hash of them all, at each of its lengths. That tells its
/// own earlier states from another sequence's.
class Trail {
 public:
  static constexpr std::uint32_t unknown = 0;

  /// Begins a new sequence, with room for a few thousand steps.
  void restart() {
    hashes_.reserve(4096);
    start_at(0, 1);
  }

  /// Forgets all but the hash at one length.
  void start_at(std::int64_t length, std::uint32_t hash) {
    hashes_.assign(hash != unknown ? 1 : 0, hash);
    first_ = length_ = length;
  }

  std::int64_t length() const { return length_; }

  std::uint32_t at(std::int64_t length) const {
    const auto place = static_cast<std::size_t>(length - first_);
    return place < hashes_.size() ? hashes_[place] : unknown;
  }

  void add(Token token) {
    const std::uint64_t before = at(length_++);
    const std::uint64_t mixed =
        (before << 32 | static_cast<std::uint32_t>(token)) * 0x9E3779B97F4A7C15;
    if (before != unknown) hashes_.push_back(static_cast<std::uint32_t>(mixed >> 32) | 1);
  }

  /// Goes to any length. If that lies before the first known hash, the trail starts anew at `hash`.
  void go_to(std::int64_t length, std::uint32_t hash = unknown) {
    if (length < first_) start_at(length, hash);
    if (at(length) != unknown) hashes_.resize(static_cast<std::size_t>(length - first_ + 1));
    length_ = length;
  }

 private:
  std::vector<std::uint32_t> hashes_;  ///< From the length `first_`, up to any step it has missed.
  std::int64_t first_ = 0;
  std::int64_t length_ = 0;
};

}  // namespace tauloop::internal
