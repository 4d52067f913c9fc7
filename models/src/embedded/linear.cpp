#include "embedded/linear.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <new>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "embedded/linear.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tauloop::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t panel = Linear::panel;

/// Six rows of a panel fill twelve of AVX2's sixteen registers.
constexpr std::size_t tile_rows = 6;

/// Multiplies `Rows` rows by one panel, and meanwhile prefetches `stride` bytes of `ahead` a step.
template <std::size_t Rows>
HWY_NOINLINE void multiply_tile(const float* x, std::size_t inputs, const float* weights,
                                const float* bias, const char* ahead, std::size_t stride,
                                float* tile) {
  constexpr hn::CappedTag<float, panel> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  constexpr std::size_t vectors = panel / lanes;
  hn::Vec<decltype(d)> sums[Rows * vectors];
#pragma GCC unroll 24
  for (std::size_t i = 0; i < Rows * vectors; ++i)
    sums[i] = hn::LoadU(d, bias + i % vectors * lanes);
  for (std::size_t k = 0; k < inputs; ++k) {
    hwy::Prefetch(ahead + k * stride);
#pragma GCC unroll 24
    for (std::size_t i = 0; i < Rows * vectors; ++i) {
      sums[i] = hn::MulAdd(hn::Set(d, x[i / vectors * inputs + k]),
                           hn::Load(d, weights + k * panel + i % vectors * lanes), sums[i]);
    }
  }
#pragma GCC unroll 24
  for (std::size_t i = 0; i < Rows * vectors; ++i) hn::StoreU(sums[i], d, tile + i * lanes);
}

void multiply_panel(const float* x, std::size_t rows, std::size_t inputs, const float* weights,
                    const float* bias, float* y, std::size_t y_stride, std::size_t columns) {
  constexpr std::array kernels{multiply_tile<1>, multiply_tile<2>, multiply_tile<3>,
                               multiply_tile<4>, multiply_tile<5>, multiply_tile<6>};
  // The tiles share out fetching the next panel from memory, while this one comes from the cache.
  const std::size_t tiles = (rows + tile_rows - 1) / tile_rows;
  const std::size_t stride = (panel * sizeof(float) + tiles - 1) / tiles;
  const char* next = reinterpret_cast<const char*>(weights + (tiles > 1 ? inputs : 64) * panel);
  std::array<float, tile_rows * panel> tile{};
  for (std::size_t t = 0; t < tiles; ++t) {
    const std::size_t first = rows * t / tiles;
    const std::size_t count = rows * (t + 1) / tiles - first;
    kernels[count - 1](x + first * inputs, inputs, weights, bias, next + t * inputs * stride,
                       stride, tile.data());
    for (std::size_t row = 0; row < count; ++row) {
      std::copy_n(tile.data() + row * panel, columns, y + (first + row) * y_stride);
    }
  }
}

}  // namespace tauloop::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauloop {

HWY_EXPORT(multiply_panel);

FloatArray::FloatArray(std::size_t size) : data_(nullptr, {size * sizeof(float)}) {
  const std::size_t bytes = data_.get_deleter().bytes;
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  data_.reset(static_cast<float*>(pages));
#ifdef MADV_HUGEPAGE
  madvise(pages, bytes, MADV_HUGEPAGE);
#endif
}

void FloatArray::Unmap::operator()(float* data) const { munmap(data, bytes); }

Linear::Linear(std::size_t inputs, std::size_t outputs)
    : inputs_(inputs),
      outputs_(outputs),
      panels_((outputs + panel - 1) / panel),
      weights_(panels_ * panel * inputs),
      bias_(panels_ * panel) {}

void Linear::apply(const float* x, std::size_t rows, float* y, internal::ThreadPool& pool) const {
  // A band of rows stays in the cache while a run of panels passes.
  constexpr std::size_t band = 72;
  const std::size_t runs = std::min(panels_, static_cast<std::size_t>(pool.threads()) * 6);
  const std::size_t bands = (rows + band - 1) / band;
  pool.for_each(bands * runs, [&](std::size_t item, int /*thread*/) {
    const std::size_t first = item / runs * band;
    const std::size_t run = item % runs;
    for (std::size_t p = panels_ * run / runs; p < panels_ * (run + 1) / runs; ++p) {
      HWY_DYNAMIC_DISPATCH(multiply_panel)
      (x + first * inputs_, std::min(band, rows - first), inputs_, &weight(0, p * panel),
       bias_.data() + p * panel, y + first * outputs_ + p * panel, outputs_,
       std::min(panel, outputs_ - p * panel));
    }
  });
}

}  // namespace tauloop
#endif
