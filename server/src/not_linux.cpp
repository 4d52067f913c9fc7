// Stands in for the server on systems where our sampler cannot be preloaded into llama-server.

#include <tauloop/core/error.hpp>
#include <tauloop/server/serve.hpp>

namespace tauloop::server {

void serve(const Options& /*options*/, const Terminal& /*terminal*/) {
  throw Error(
      "serve runs on Linux only, because it loads its sampler into llama-server with LD_PRELOAD. "
      "On Windows, use WSL. On macOS, use a Linux virtual machine or container");
}

}  // namespace tauloop::server
