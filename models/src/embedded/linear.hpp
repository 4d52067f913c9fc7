#pragma once

#include <tauloop/internal/thread_pool.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace tauloop {

/// Zeroed floats, mapped by themselves so that freeing them gives the memory back at once.
class FloatArray {
 public:
  explicit FloatArray(std::size_t size);
  float* data() const { return data_.get(); }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(float* data) const;
  };
  std::unique_ptr<float, Unmap> data_;
};

/// y = x W + b. Every output is one chain of multiply-adds in the order of the inputs, so it does
/// not depend on the other rows or on the threads. Eigen's product sums in an order that does.
class Linear {
 public:
  /// Weights are stored by panels of this many outputs, which a product streams through once.
  static constexpr std::size_t panel = 16;

  Linear(std::size_t inputs, std::size_t outputs);

  float& weight(std::size_t input, std::size_t output) const {
    return weights_.data()[(output / panel * inputs_ + input) * panel + output % panel];
  }
  std::span<float> bias() { return {bias_.data(), outputs_}; }
  std::size_t inputs() const { return inputs_; }
  std::size_t outputs() const { return outputs_; }

  /// `x` and `y` are dense and row-major.
  void apply(const float* x, std::size_t rows, float* y, internal::ThreadPool& pool) const;

 private:
  std::size_t inputs_;
  std::size_t outputs_;
  std::size_t panels_;
  FloatArray weights_;
  std::vector<float> bias_;
};

}  // namespace tauloop
