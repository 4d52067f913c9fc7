#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tauloop::internal::loops {

/// A map from an n-gram's hash to a number, which is 0 for an n-gram that it lacks. It is looked up
/// for every piece of the text, where std::unordered_map's allocations would take most of the time.
class GramTable {
 public:
  std::uint32_t at(std::uint32_t hash) const {
    return slots_.empty() ? 0 : slots_[place_of(hash)].value;
  }

  /// Always inlined, since GCC drops a call to a function that only prefetches.
  [[gnu::always_inline]] void prefetch(std::uint32_t hash) const {
    if (!slots_.empty()) __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]);
  }

  /// To make room it may drop the entries whose value is 0, or `is_stale`.
  template <class IsStale>
  std::uint32_t& entry(std::uint32_t hash, IsStale is_stale) {
    if (2 * used_ >= slots_.size()) rebuild(is_stale);
    Slot& slot = slots_[place_of(hash)];
    if (slot.key == 0) ++used_;
    slot.key = key_of(hash);
    return slot.value;
  }

  std::uint32_t& entry(std::uint32_t hash) {
    return entry(hash, [](std::uint32_t /*value*/) { return false; });
  }

 private:
  struct Slot {
    std::uint32_t key;  ///< 0 if the slot is free.
    std::uint32_t value;
  };

  static constexpr std::size_t fewest_slots = 256;

  static std::uint32_t key_of(std::uint32_t hash) { return hash | 1U << 31; }

  std::size_t place_of(std::uint32_t hash) const {
    const std::size_t last = slots_.size() - 1;
    std::size_t place = hash & last;
    while (slots_[place].key != 0 && slots_[place].key != key_of(hash)) place = (place + 1) & last;
    return place;
  }

  template <class IsStale>
  void rebuild(IsStale is_stale) {
    // Without a branch: slots are kept or dropped at random, and mispredictions would take longer
    // than all the rest.
    std::vector<Slot> kept = std::move(slots_);
    std::size_t count = 0;
    for (const Slot slot : kept) {
      kept[count] = slot;
      count += static_cast<std::size_t>(slot.value != 0) &
               static_cast<std::size_t>(!is_stale(slot.value));
    }
    kept.resize(count);
    std::size_t size = fewest_slots;
    while (size < 4 * kept.size()) size *= 2;
    slots_.assign(size, {});
    for (const Slot slot : kept) slots_[place_of(slot.key)] = slot;
    used_ = kept.size();
  }

  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

}  // namespace tauloop::internal::loops
