#include <tauloop/gpu/cuda.hpp>

namespace tauloop {
namespace {

[[noreturn]] void refuse() {
  throw Error(
      "cannot use CUDA: this tauloop was built without it; install the CUDA toolkit and build "
      "again");
}

}  // namespace

BatchSampler make_cuda_batch_sampler(const BatchOptions& /*options*/) { refuse(); }
int cuda_select(int /*device*/) { refuse(); }
std::shared_ptr<void> cuda_allocate(std::size_t /*bytes*/) { refuse(); }
void cuda_copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) { refuse(); }

}  // namespace tauloop
