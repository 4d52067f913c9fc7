#include "geometry.hpp"

#include "launch.hpp"
#include "runtime.hpp"

#include <tauloop/internal/device_scope.hpp>

#include <algorithm>

namespace tauloop::gpu {
namespace {

int divide_up(int a, int b) { return (a + b - 1) / b; }

int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, internal::current_device()), "find a device");
  return value;
}

/// Loads the kernel, which might otherwise allocate in the first step, and lets it have all the
/// shared memory that a block can. Returns how much of that is left for a slice.
std::size_t load_kernel() {
  const char* const loading = "load the kernel, which needs compute capability 7.5 or later";
  const int all = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, sample_kernel()), loading);
  const int left = all - static_cast<int>(attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(sample_kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize, left),
        loading);
  return static_cast<std::size_t>(left);
}

/// How many blocks with a slice of this size fit on one multiprocessor.
int resident_blocks(std::size_t slice_bytes) {
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, sample_kernel(), block_threads,
                                                      slice_bytes),
        "size the launch");
  return blocks;
}

}  // namespace

// A row may start at the end of a group, and is then that much longer.
Geometry::Geometry(int vocab_size)
    : row_layers_(divide_up(vocab_size + group_size - 1, layer_size)) {
  const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
  const std::size_t most_bytes = load_kernel();
  for (int resident = most_resident_blocks; resident > 0; --resident) {
    if (try_shared_slices(resident, multiprocessors, most_bytes)) return;
  }
  slices_are_shared_ = false;
  set_capacity(multiprocessors * resident_blocks(0));
  fewest_members_ = most_members_;
}

bool Geometry::try_shared_slices(int resident, int multiprocessors, std::size_t most_bytes) {
  set_capacity(resident * multiprocessors);
  for (fewest_members_ = 1; fewest_members_ <= most_members_; ++fewest_members_) {
    if (slice_bytes() <= most_bytes && resident_blocks(slice_bytes()) >= resident) return true;
  }
  return false;
}

void Geometry::set_capacity(int blocks) {
  // A shorter slice would save less time than a larger team's exchanges cost.
  constexpr int fewest_layers = 4;
  capacity_ = blocks;
  most_members_ = std::min({divide_up(row_layers_, fewest_layers), max_members, capacity_});
}

int Geometry::blocks(int rows) const { return std::min(capacity_, rows * most_members_); }

/// The rows are spread evenly over the fewest rounds in which they fit, and then each team gets as
/// many blocks as a round has to spare.
int Geometry::members(int live_rows) const {
  const int rows = std::max(live_rows, 1);
  const int rounds = divide_up(rows, capacity_ / fewest_members_);
  const int members = std::min(capacity_ / divide_up(rows, rounds), most_members_);
  return divide_up(row_layers_, layers(members));  // Without those that would have no tokens.
}

int Geometry::layers(int members) const { return divide_up(row_layers_, members); }

std::size_t Geometry::slice_bytes() const {
  return static_cast<std::size_t>(layers(fewest_members_)) * layer_size * sizeof(float);
}

}  // namespace tauloop::gpu
