#include <tauloop/gpu/cuda.hpp>
#include <tauloop/internal/device_scope.hpp>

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

int internal::current_device() { refuse(); }
internal::DeviceScope::DeviceScope(int device) {
  if (device >= 0) refuse();
}
internal::DeviceScope::~DeviceScope() = default;

}  // namespace tauloop
