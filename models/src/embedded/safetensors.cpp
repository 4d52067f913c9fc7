#include "embedded/safetensors.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/internal/half.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/json.hpp>

#include <fmt/format.h>
#include <xxhash.h>
#include <nlohmann/json.hpp>

#include <bit>

namespace tauloop {

static_assert(std::endian::native == std::endian::little);

Safetensors::Safetensors(const std::filesystem::path& path)
    : path_(path), file_(internal::open_file(path)) {
  constexpr std::uint64_t max_header = 16 << 20;
  const std::uint64_t size = std::filesystem::file_size(path);
  std::uint64_t header_size = 0;
  file_.read(reinterpret_cast<char*>(&header_size), sizeof header_size);
  if (!file_ || header_size > std::min(max_header, size - sizeof header_size)) {
    fail(
        "it is truncated, or not a safetensors file (a clone made without git-lfs holds only a "
        "pointer)");
  }
  std::string header(header_size, ' ');
  file_.read(header.data(), static_cast<std::streamsize>(header_size));
  const std::uint64_t start = sizeof header_size + header_size;
  try {
    const auto entries = internal::parse_data(header, path.string());
    for (const auto& [name, entry] : entries.items()) {
      if (name == "__metadata__") continue;
      internal::counts_in(entry, UINT64_MAX, path.string());
      const auto [begin, end] =
          entry.at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
      if (begin > end || end > size - start) {
        fail(fmt::format(
            "it is truncated: {} ends beyond its {} bytes; delete it and fetch it again", name,
            size));
      }
      tensors_[name] = {entry.at("dtype").get<std::string>(), entry.at("shape").get<Shape>(),
                        start + begin, start + end};
    }
  } catch (const nlohmann::json::exception& error) {
    fail(fmt::format("its header is damaged: {}", error.what()));
  }
}

void Safetensors::require(const std::string& name, const Shape& shape) const {
  if (!contains(name)) fail(fmt::format("it has no tensor {}", name));
  const Tensor& tensor = tensors_.at(name);
  if (tensor.dtype != "F32" && tensor.dtype != "F16" && tensor.dtype != "BF16") {
    fail(fmt::format("{} is {}, but must be F32, F16 or BF16", name, tensor.dtype));
  }
  std::uint64_t bytes = tensor.dtype == "F32" ? 4 : 2;
  for (const std::size_t extent : shape) bytes *= extent;
  if (tensor.shape != shape || tensor.end - tensor.begin != bytes) {
    fail(fmt::format("{} has shape [{}] in {} bytes, but config.json implies [{}]", name,
                     fmt::join(tensor.shape, ", "), tensor.end - tensor.begin,
                     fmt::join(shape, ", ")));
  }
}

void Safetensors::read(const std::string& name, std::size_t first, std::span<float> out) {
  const Tensor& tensor = tensors_.at(name);
  const Dtype dtype = tensor.dtype == "F32"   ? Dtype::float32
                      : tensor.dtype == "F16" ? Dtype::float16
                                              : Dtype::bfloat16;
  std::vector<std::uint16_t> narrow(dtype == Dtype::float32 ? 0 : out.size());
  void* bytes = narrow.empty() ? static_cast<void*>(out.data()) : narrow.data();
  file_.seekg(static_cast<std::streamoff>(tensor.begin + first * size_of(dtype)));
  if (!file_.read(static_cast<char*>(bytes),
                  static_cast<std::streamsize>(out.size() * size_of(dtype)))) {
    fail(fmt::format("{} could not be read", name));
  }
  for (std::size_t i = 0; i < narrow.size(); ++i) out[i] = internal::load_logit(bytes, dtype, i);
  digest_ = XXH3_64bits_withSeed(out.data(), out.size_bytes(), digest_);
}

void Safetensors::fail(const std::string& problem) const {
  throw InputError(fmt::format("cannot use {}: {}", path_.string(), problem));
}

}  // namespace tauloop
