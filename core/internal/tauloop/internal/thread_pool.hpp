#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tauloop::internal {

/// Runs loops of a few microseconds and up. The caller works too, and waits only for items that
/// another thread has begun, so a busy machine slows a loop down but never stalls it. In a
/// process that was forked from its maker, where its threads do not exist, the caller does all.
class ThreadPool {
 public:
  /// `threads` counts the caller; 0 is one per core that the process may use, or as many of those
  /// as can be started. Throws Error if a count that was asked for cannot be.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(shared_->workers.size()) + 1; }

  /// Calls `body(item, thread)` for each item below `count`, and rethrows the first exception.
  template <class Body>
  void for_each(std::size_t count, const Body& body) {
    run(count, &body, [](const void* erased, std::size_t item, int thread) {
      (*static_cast<const Body*>(erased))(item, thread);
    });
  }

 private:
  using Call = void (*)(const void*, std::size_t, int);

  /// A forked process must neither use nor destroy these: they record threads that it lacks.
  struct Shared {
    std::mutex mutex;
    std::condition_variable wake;
    std::vector<std::thread> workers;
  };

  bool forked() const;
  void stop();
  void run(std::size_t count, const void* body, Call call);
  void take_items(int thread);
  void serve(int thread);

  const void* body_ = nullptr;
  Call call_ = nullptr;
  std::size_t count_ = 0;
  std::atomic<std::size_t> unclaimed_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
  std::exception_ptr failure_;
  bool stopping_ = false;
  int process_;
  std::unique_ptr<Shared> shared_ = std::make_unique<Shared>();
};

}  // namespace tauloop::internal
