#pragma once

#include "emulator/program.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace emulator {

enum class Access : std::uint8_t { read, write, atomic };

/// Device addresses are not the host's, so host code that follows one crashes.
class GlobalMemory {
 public:
  static bool holds(const void* pointer) {
    return reinterpret_cast<std::uint64_t>(pointer) >> 60 == first_address >> 60;
  }

  std::uint64_t allocate(std::size_t bytes) {
    allocations_.emplace_back(bytes, std::byte{0xCD});
    return first_address + (std::uint64_t{allocations_.size() - 1} << id_shift);
  }

  void release(std::uint64_t address) {
    allocations_.at(id_of(address)) = std::vector<std::byte>();
  }

  std::byte* at(std::uint64_t address, std::size_t bytes) {
    const std::uint64_t id = id_of(address);
    const std::uint64_t offset = address & ((std::uint64_t{1} << id_shift) - 1);
    if (id >= allocations_.size() || offset + bytes > allocations_[id].size())
      throw Fault("global memory accessed out of bounds");
    return allocations_[id].data() + offset;
  }

  /// The kernel's traffic so far.
  std::uint64_t bytes_read = 0;
  std::uint64_t writes = 0;

 private:
  static constexpr std::uint64_t first_address = std::uint64_t{5} << 60;
  static constexpr int id_shift = 34;

  static std::uint64_t id_of(std::uint64_t address) {
    return (address - first_address) >> id_shift;
  }

  std::vector<std::vector<std::byte>> allocations_;
};

/// One block's shared memory. Two threads that touch a word with no barrier of both between them
/// are a race, whatever their order, unless both read or both are atomic.
class SharedMemory {
 public:
  /// What is added to an address here to make it a generic one.
  static constexpr std::uint64_t window = std::uint64_t{6} << 60;

  explicit SharedMemory(const Program& program) : program_(program) {}

  void start_block(std::size_t dynamic_bytes) {
    bytes_.assign(program_.shared.size() + dynamic_bytes, std::byte{0xAB});
    uses_.resize(bytes_.size() / 4 + 1);
    pass_barrier(true);
  }

  /// `of_all` is false for the barrier that only the inner threads, the workers, take part in.
  void pass_barrier(bool of_all) {
    ++inner_epoch_;
    if (of_all) ++epoch_;
  }

  std::byte* at(std::uint32_t address, std::size_t size, Access access, std::uint16_t thread) {
    if (address + size > bytes_.size() || !is_valid(address) || !is_valid(address + size - 1))
      throw Fault("shared memory accessed out of bounds");
    const auto kind = static_cast<std::uint8_t>(only(access));
    const bool is_inner = thread < program_.inner_threads;
    for (std::size_t word = address / 4; word <= (address + size - 1) / 4; ++word) {
      Uses& uses = uses_[word];
      if (uses.epoch != epoch_) uses = {.epoch = epoch_};
      if (uses.inner_epoch != inner_epoch_) uses.inner = {};
      uses.inner_epoch = inner_epoch_;
      Use& use = is_inner ? uses.inner : uses.outer;
      use.thread = use.kinds == 0 || use.thread == thread ? thread : several;
      use.kinds |= kind;
      if (is_inner) uses.all_inner_kinds |= kind;
      const bool both_sides = uses.all_inner_kinds != 0 && uses.outer.kinds != 0;
      if ((use.thread == several && clash(use.kinds)) ||
          (both_sides && clash(uses.all_inner_kinds | uses.outer.kinds)))
        throw Fault("a race on shared memory");
    }
    return &bytes_[address];
  }

 private:
  struct Use {
    std::uint16_t thread = 0;
    std::uint8_t kinds = 0;  ///< A bit for each Access.
  };

  /// Who has touched one word since the last barrier of all the threads.
  struct Uses {
    std::uint32_t epoch = 0;
    std::uint32_t inner_epoch = 0;
    Use inner = {};  ///< Only since the inner threads' last barrier.
    Use outer = {};
    std::uint8_t all_inner_kinds = 0;
  };

  static constexpr std::uint16_t several = 0xFFFF;
  static constexpr int only(Access access) { return 1 << static_cast<int>(access); }
  static bool clash(int kinds) {
    return kinds != only(Access::read) && kinds != only(Access::atomic);
  }

  bool is_valid(std::size_t address) const {
    return address >= program_.shared.size() || program_.shared[address] != 0;
  }

  const Program& program_;
  std::vector<std::byte> bytes_;
  std::vector<Uses> uses_;
  std::uint32_t epoch_ = 0;
  std::uint32_t inner_epoch_ = 0;
};

}  // namespace emulator
