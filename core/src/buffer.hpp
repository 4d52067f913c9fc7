#pragma once

#include <tauloop/internal/kernels.hpp>

#include <cstddef>
#include <memory>
#include <new>

namespace tauloop::internal {

/// Scratch for the worst case, with the kernels' slack. It is left uninitialised, so the pages that
/// ordinary rows never touch cost no memory. It starts on a cache line, because a vector that
/// straddles two lines takes twice as long to load or store.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t size)
      : data_(static_cast<T*>(operator new((size + kernels::slack) * sizeof(T), cache_line))) {}

  T* data() const { return data_.get(); }
  T& operator[](std::size_t index) const { return data_[index]; }

 private:
  static constexpr std::align_val_t cache_line{64};

  struct Free {
    void operator()(T* data) const { operator delete(data, cache_line); }
  };

  std::unique_ptr<T[], Free> data_;
};

}  // namespace tauloop::internal
