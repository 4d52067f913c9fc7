#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tauloop::server {

/// How much work the process can take on. Where its memory is limited, as by `ulimit -v`, it
/// refuses work before that runs out. Afterwards would be too late, since even freeing JSON takes
/// memory.
class Capacity {
 public:
  /// It also sets the process up for that many connections.
  Capacity();

  std::size_t connections() const { return connections_; }

  /// Memory that is set aside for one request, until this is destroyed.
  class Share {
   public:
    explicit Share(Capacity& capacity) : capacity_(capacity) {}
    Share(const Share&) = delete;
    ~Share() { capacity_.free_bytes_ += bytes_; }

    /// Throws RequestError if there is no room for a body with these bytes and JSON values.
    void add(std::size_t body_bytes, std::size_t values);

   private:
    Capacity& capacity_;
    std::int64_t bytes_ = 0;
  };

 private:
  std::size_t connections_ = 256;
  std::atomic<std::int64_t> free_bytes_ = INT64_MAX;
};

}  // namespace tauloop::server
