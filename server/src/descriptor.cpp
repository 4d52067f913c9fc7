#include "descriptor.hpp"

#include <tauloop/core/error.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace tauloop::server {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Pipe::Pipe() {
  int ends[2];
  if (pipe(ends) != 0) throw_system_error("cannot make a pipe");
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  read_end = Descriptor(ends[0]);
  write_end = Descriptor(ends[1]);
}

void throw_system_error(const std::string& what) {
  throw Error(what + ": " + std::generic_category().message(errno));
}

}  // namespace tauloop::server
