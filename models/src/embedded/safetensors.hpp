#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tauloop {

/// Reads tensors of a .safetensors file as fp32, a piece at a time, so that loading a model takes
/// little more memory than its weights.
class Safetensors {
 public:
  using Shape = std::vector<std::size_t>;

  explicit Safetensors(const std::filesystem::path& path);

  bool contains(const std::string& name) const { return tensors_.contains(name); }

  /// Throws InputError unless the tensor is there, with this shape and a floating-point type.
  void require(const std::string& name, const Shape& shape) const;

  /// Fills `out` from element `first` on, of a tensor that `require` has passed.
  void read(const std::string& name, std::size_t first, std::span<float> out);

  /// A digest of all that has been read, which tells one set of weights from another.
  std::uint64_t digest() const { return digest_; }

 private:
  struct Tensor {
    std::string dtype;
    Shape shape;
    std::uint64_t begin;
    std::uint64_t end;
  };

  [[noreturn]] void fail(const std::string& problem) const;

  std::filesystem::path path_;
  std::ifstream file_;
  std::map<std::string, Tensor> tensors_;
  std::uint64_t digest_ = 0;
};

}  // namespace tauloop
