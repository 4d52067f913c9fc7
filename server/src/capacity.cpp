#include "capacity.hpp"

#include "http/message.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tauloop::server {
namespace {

rlimit limit_of(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit;
}

std::size_t stack_bytes() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t bytes = 0;
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes;
}

}  // namespace

Capacity::Capacity() {
  // A connection needs up to nine descriptors, and a process may usually have 1,024 unless it asks.
  rlimit files = limit_of(RLIMIT_NOFILE);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 16 * connections_));
  setrlimit(RLIMIT_NOFILE, &files);

  const rlim_t memory = std::min(limit_of(RLIMIT_AS).rlim_cur, limit_of(RLIMIT_DATA).rlim_cur);
  if (memory == RLIM_INFINITY) return;
  // A quarter is for the threads' stacks, and a third for the requests.
  connections_ = std::clamp<std::size_t>(memory / 4 / stack_bytes(), 1, connections_);
  free_bytes_ = static_cast<std::int64_t>(memory / 3);
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 1);  // Each further one would take 64 MiB of the limit.
#endif
}

void Capacity::Share::add(std::size_t body_bytes, std::size_t values) {
  // A body is parsed, read as a conversation, and sent on, and each of those copies it.
  constexpr std::size_t copies = 12;
  constexpr std::size_t bytes_of_value = 128;
  const auto bytes = static_cast<std::int64_t>(copies * body_bytes + bytes_of_value * values);
  bytes_ += bytes;
  if ((capacity_.free_bytes_ -= bytes) < 0)
    throw RequestError(503, "the server has too little memory for this request now");
}

}  // namespace tauloop::server
