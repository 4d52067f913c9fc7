#pragma once

#include <tauloop/core/logits.hpp>
#include <tauloop/io/files.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <vector>

namespace tauloop {

/// Reads logits from a .npy file a row at a time: shape [steps, vocabulary] or [vocabulary];
/// float16, 32 or 64; any format version, byte order and memory order.
class NpyReader {
 public:
  explicit NpyReader(const std::filesystem::path& path);

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }

  /// Valid until the next call. float64 is rounded to float32.
  Logits row(std::size_t index);

 private:
  void read_header();
  void read_band(std::size_t first);
  void read_at(std::uint64_t element, char* out, std::size_t count);
  [[noreturn]] void fail(const std::string& problem) const;

  std::filesystem::path path_;
  std::ifstream file_;
  std::uint64_t start_ = 0;
  std::size_t rows_ = 1;
  std::size_t columns_ = 0;
  std::size_t width_ = 0;  ///< Bytes an element.
  bool big_endian_ = false;
  bool by_columns_ = false;

  std::vector<char> band_;  ///< Consecutive rows, in the file's type and the machine's byte order.
  std::size_t band_first_ = 0;
  std::size_t band_rows_ = 0;
  std::vector<float> narrowed_;
};

/// Writes float32 rows. The file appears at `commit`.
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& path, std::size_t columns);

  /// Makes this the last row. `number` is at most the number of rows so far.
  void write(std::size_t number, std::span<const float> row);
  void commit();

 private:
  std::string header() const;

  internal::OutputFile file_;
  std::size_t rows_ = 0;
  std::size_t columns_;
};

}  // namespace tauloop
