#include "runtime.hpp"

#include <tauloop/internal/device_scope.hpp>

#include <cuda.h>

namespace tauloop::internal {
namespace {

/// The driver is reached through the runtime, so that a program starts on a machine without one.
template <class Function>
Function* from_driver(const char* name) {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found{};
#if CUDART_VERSION >= 12050
  gpu::check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, &found),
             "reach the driver");
#else
  gpu::check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, &found),
             "reach the driver");
#endif
  return reinterpret_cast<Function*>(function);
}

struct Driver {
  decltype(cuCtxGetCurrent)* get_context =
      from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(cuCtxSetCurrent)* set_context =
      from_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

}  // namespace

int current_device() {
  int device = 0;
  gpu::check(cudaGetDevice(&device), "find a device");
  return device;
}

DeviceScope::DeviceScope(int device) {
  if (device < 0) return;
  const int device_before = current_device();
  CUcontext context = nullptr;
  driver().get_context(&context);
  if (context != nullptr && device == device_before) return;
  gpu::check(cudaSetDevice(device), "select the device");
  context_before_ = context;
  switched_ = true;
}

DeviceScope::~DeviceScope() {
  if (switched_) driver().set_context(static_cast<CUcontext>(context_before_));
}

}  // namespace tauloop::internal
