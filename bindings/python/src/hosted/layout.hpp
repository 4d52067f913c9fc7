#pragma once

#include "../bindings.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/core/logits.hpp>

#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace tauloop::python {

/// What each row of vLLM's logits is for. Under speculation a request has several rows in a row.
class Layout {
 public:
  using Table = nb::ndarray<const std::int64_t, nb::shape<4, -1>, nb::device::cpu>;

  explicit Layout(Table table) : table_(std::move(table)) {}

  int rows() const { return static_cast<int>(table_.shape(1)); }
  int slot(int row) const { return static_cast<int>(table_(0, row)); }
  bool is_draft(int row) const { return table_(1, row) > 0; }

  /// How many tokens the model has read for this row, and the last of them.
  std::size_t length(int row) const { return static_cast<std::size_t>(table_(2, row)) + 1; }
  Token last(int row) const { return static_cast<Token>(table_(3, row)); }

 private:
  Table table_;
};

/// A NumPy array that owns the values.
template <class Value>
nb::object as_array(std::vector<Value> values) {
  auto owned = std::make_unique<std::vector<Value>>(std::move(values));
  const std::vector<Value>& kept = *owned;
  const nb::capsule owner(owned.get(),
                          [](void* all) noexcept { delete static_cast<std::vector<Value>*>(all); });
  Value* data = owned.release()->data();
  return nb::cast(nb::ndarray<nb::numpy, Value>(data, {kept.size()}, owner));
}

}  // namespace tauloop::python
