// A GGUF file begins with typed metadata, and general.sampling.* there are llama.cpp's defaults for
// that model. The numbers are little-endian.

#include "formats.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdint>

namespace tauloop::internal::importing {
namespace {

/// The vocabulary is in the metadata, and the largest ones take some 30 MiB.
constexpr std::uint64_t max_metadata_bytes = 256 << 20;

// The format's numbers for its types.
enum class GgufType : std::uint8_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  text,
  list,
  u64,
  i64,
  f64
};

std::size_t width_of(GgufType kind) {
  return std::array<std::size_t, 13>{
      1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8}[static_cast<std::size_t>(kind)];
}

class Metadata {
 public:
  Metadata(std::istream& file, const std::string& origin) : file_(file), origin_(origin) {}

  std::vector<Flag> flags() {
    skip(4);  // "GGUF"
    if (const std::uint64_t version = read_unsigned(4); version != 2 && version != 3)
      fail("only the little-endian versions 2 and 3 of GGUF are read");
    skip(8);  // The number of tensors.
    const std::uint64_t count = read_unsigned(8);
    if (count > max_document_nodes)
      fail(fmt::format("it has more than {} keys, which is the limit", max_document_nodes));
    constexpr std::string_view prefix = "general.sampling.";
    std::vector<Flag> flags;
    for (std::uint64_t entry = 0; entry < count; ++entry) {
      const std::string key = string();
      const GgufType kind = type();
      if (key.starts_with(prefix) && kind != list) {
        flags.push_back({key.substr(prefix.size()), value(kind), origin_});
        if (key_of_flag(flags.back().name).empty())
          flags.back().name = key;  // So that the report of it has the whole key.
      } else if (key == "tokenizer.ggml.suppress_tokens" && kind == list) {
        add_bans(flags);
      } else {
        skip_value(kind);
      }
    }
    return flags;
  }

 private:
  using enum GgufType;

  void add_bans(std::vector<Flag>& flags) {
    const GgufType kind = type();
    for (std::uint64_t left = read_unsigned(8); left > 0; --left) {
      if (flags.size() > max_document_nodes || kind == list)
        fail("its list of banned tokens is damaged");
      flags.push_back({"logit-bias", value(kind) + "-inf", origin_});
    }
  }

  std::string value(GgufType kind) {
    if (kind == text) return string();
    const std::uint64_t bits = read_unsigned(width_of(kind));
    if (kind == f32)
      return fmt::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    if (kind == f64) return fmt::format("{}", std::bit_cast<double>(bits));
    if (kind != i8 && kind != i16 && kind != i32 && kind != i64) return std::to_string(bits);
    const std::size_t spare = 64 - 8 * width_of(kind);
    return std::to_string(static_cast<std::int64_t>(bits << spare) >> spare);
  }

  void skip_value(GgufType kind) {
    std::uint64_t count = 1;
    if (kind == list) {
      kind = type();
      count = read_unsigned(8);
      if (kind == list) fail("it has a list of lists, which llama.cpp does not read either");
      if (count > max_metadata_bytes / 8) too_large();
    }
    if (kind != text) return skip(count * width_of(kind));
    for (; count > 0; --count) skip(read_unsigned(8));
  }

  GgufType type() {
    const std::uint64_t number = read_unsigned(4);
    if (number > static_cast<std::uint64_t>(f64)) fail("it is damaged: a value has no known type");
    return static_cast<GgufType>(number);
  }

  std::string string() {
    const std::uint64_t size = read_unsigned(8);
    if (size > 65'535) fail("it is damaged: a key or a setting is longer than 65535 bytes");
    std::string letters(size, '\0');
    file_.read(letters.data(), static_cast<std::streamsize>(size));
    advance(size);
    return letters;
  }

  std::uint64_t read_unsigned(std::size_t size) {
    std::array<char, 8> bytes{};
    file_.read(bytes.data(), static_cast<std::streamsize>(size));
    advance(size);
    return std::bit_cast<std::uint64_t>(bytes);
  }

  void skip(std::uint64_t size) {
    if (size > max_metadata_bytes) too_large();
    if (size == 0) return;
    file_.ignore(static_cast<std::streamsize>(size));
    advance(size);
  }

  /// Checks that the last read gave that many bytes.
  void advance(std::uint64_t size) {
    if (static_cast<std::uint64_t>(file_.gcount()) != size)
      fail("it is cut short within its metadata");
    if ((bytes_ += size) > max_metadata_bytes) too_large();
  }

  [[noreturn]] void too_large() const {
    fail(fmt::format("its metadata is larger than the limit of {} MiB", max_metadata_bytes >> 20));
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(origin_ + ": " + cause);
  }

  std::istream& file_;
  const std::string& origin_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

Source read_gguf(std::istream& file, const std::string& origin) {
  Source source = from_flags(Metadata(file, origin).flags(), origin);
  source.needs_a_setting = true;
  return source;
}

}  // namespace tauloop::internal::importing
