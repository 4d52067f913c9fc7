#pragma once

#include <string>
#include <utility>

namespace tauloop::server {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// Child processes inherit neither end.
struct Pipe {
  Pipe();
  Descriptor read_end;
  Descriptor write_end;
};

/// Throws Error with `what` and the text of errno.
[[noreturn]] void throw_system_error(const std::string& what);

}  // namespace tauloop::server
