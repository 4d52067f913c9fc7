#pragma once

#include <cstddef>

namespace tauloop::gpu {

/// How rows of one vocabulary are shared among the blocks of the current device.
class Geometry {
 public:
  /// Throws Error if there is no device, or the kernel cannot be loaded on it.
  explicit Geometry(int vocab_size);

  /// The grid for up to this many rows. All its blocks can run at once.
  int blocks(int rows) const;

  /// The size of a team for this many live rows: the largest that takes no more rounds than the
  /// smallest would.
  int members(int live_rows) const;

  /// The size of a slice, in a team of this size.
  int layers(int members) const;

  /// The room that a block needs for its slice, and whether shared memory has it.
  std::size_t slice_bytes() const;
  bool slices_are_shared() const { return slices_are_shared_; }

 private:
  /// Returns false if slices would not fit with this many blocks on each multiprocessor.
  bool try_shared_slices(int resident, int multiprocessors, std::size_t most_bytes);
  void set_capacity(int blocks);

  int row_layers_;
  int capacity_ = 0;
  int fewest_members_ = 0;
  int most_members_ = 0;
  bool slices_are_shared_ = true;
};

}  // namespace tauloop::gpu
