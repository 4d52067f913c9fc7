#pragma once

#include "gil.hpp"

#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/internal/device_scope.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace tauloop::python {

namespace nb = nanobind;

inline constexpr int on_cpu = -1;

/// A borrowed Python array of one or two dimensions, whose rows are contiguous. An array of another
/// type or layout is converted, and so copied.
struct Array {
  static Array of_logits(nb::handle object);

  /// None gives an array with no data.
  static Array of_masks(nb::handle object, const Array& logits, int vocab_size);

  /// A token for each row of the logits, on their device.
  static Array of_tokens(nb::handle object, const Array& logits);

  Logits row(std::size_t index) const {
    return Logits(data, 0, dtype).slice(index * stride, columns);
  }

  Mask mask(std::size_t index) const {
    return data != nullptr ? Mask(static_cast<const std::uint32_t*>(data) + index * stride, columns)
                           : Mask();
  }

  /// These rows with their masks, which must be wide enough for the vocabulary.
  BatchLogits with(const Array& masks, int vocab_size) const;

  const void* data = nullptr;
  Dtype dtype = Dtype::float32;
  std::size_t rows = 1;
  std::size_t columns = 0;
  std::size_t stride = 0;
  int device = on_cpu;      ///< Or a CUDA device's number.
  Stream stream = nullptr;  ///< The one that the array's framework is working on.

  nb::object owner = {};
  nb::ndarray<nb::ro> view = {};
};

using internal::DeviceScope;

/// Releases the GIL while an object works, and meanwhile refuses other threads the use of it.
class Busy {
 public:
  void check() const {
    if (busy_) throw Error("the sampler is in use by another thread; give each thread its own");
  }

  template <class Work>
  auto during(const Work& work) {
    check();
    busy_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> done(&busy_, [](bool* busy) { *busy = false; });
    const GilReleased released;
    return work();
  }

 private:
  bool busy_ = false;  ///< The GIL guards it.
};

}  // namespace tauloop::python
