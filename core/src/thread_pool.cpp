#include <tauloop/internal/thread_pool.hpp>

#include <tauloop/core/error.hpp>

#include <algorithm>
#include <chrono>
#include <string>
#include <tuple>
#include <utility>

#include <unistd.h>

#ifdef __linux__
#include <sched.h>
#endif

namespace tauloop::internal {
namespace {

int usable_cores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

ThreadPool::ThreadPool(int threads) : process_(getpid()) {
  require_range("threads", threads, 0, 1024);
  const int wanted = threads == 0 ? usable_cores() : threads;
  try {
    for (int thread = 1; thread < wanted; ++thread) {
      shared_->workers.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::exception& error) {
    if (threads == 0) return;
    stop();
    throw Error("cannot start " + std::to_string(threads) + " threads (" + error.what() +
                "); ask for fewer");
  }
}

ThreadPool::~ThreadPool() {
  if (forked()) {
    std::ignore = shared_.release();
  } else {
    stop();
  }
}

bool ThreadPool::forked() const { return !shared_->workers.empty() && getpid() != process_; }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(shared_->mutex);
    stopping_ = true;
  }
  shared_->wake.notify_all();
  for (std::thread& worker : shared_->workers) worker.join();
}

void ThreadPool::run(std::size_t count, const void* body, Call call) {
  if (count == 1 || forked()) {
    for (std::size_t item = 0; item < count; ++item) call(body, item, 0);
    return;
  }
  body_ = body;
  call_ = call;
  count_ = count;
  unfinished_ = count;
  {
    const std::lock_guard lock(shared_->mutex);
    unclaimed_ = count;
  }
  shared_->wake.notify_all();
  take_items(0);
  while (unfinished_ != 0) std::this_thread::yield();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::take_items(int thread) {
  // The loop's description is read only after a claim, which holds the loop open.
  for (std::size_t left = unclaimed_; left != 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    try {
      call_(body_, count_ - left, thread);
    } catch (...) {
      const std::lock_guard lock(shared_->mutex);
      if (!failure_) failure_ = std::current_exception();
    }
    --unfinished_;
    left = unclaimed_;
  }
}

void ThreadPool::serve(int thread) {
  // Waking a blocked thread takes tens of microseconds, which is as long as a whole row. So a
  // worker first spins for a while, in case another loop follows at once.
  constexpr std::chrono::microseconds spin_time{200};
  for (;;) {
    const auto spin_until = std::chrono::steady_clock::now() + spin_time;
    while (unclaimed_ == 0 && std::chrono::steady_clock::now() < spin_until)
      std::this_thread::yield();
    if (unclaimed_ == 0) {
      std::unique_lock lock(shared_->mutex);
      shared_->wake.wait(lock, [this] { return stopping_ || unclaimed_ != 0; });
      if (stopping_) return;
    }
    take_items(thread);
  }
}

}  // namespace tauloop::internal
