#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace tauloop::cli {

/// The bytes in a file, or in stdin for "-"; nothing for a pipe. Throws InputError if the file is
/// missing or is a folder.
std::optional<std::uint64_t> size_of_input(const std::string& name);

/// Reads a file, or stdin for "-". A C++ stream would wait until its buffer was full, so a log that
/// is still being written would be held up, and so would Ctrl-C.
class InputFile {
 public:
  explicit InputFile(std::string name);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// Waits for some bytes, and returns how many there are: 0 at the end. It throws Interrupted.
  std::size_t read(std::span<char> buffer);

 private:
  std::string name_;
  int descriptor_;
};

}  // namespace tauloop::cli
