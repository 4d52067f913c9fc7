#pragma once

// Calls that take the GIL, made safe for a daemon thread while the interpreter shuts down.

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace tauloop::python {

namespace nb = nanobind;

/// Makes a call of Python's C API, which throws nothing of its own. Before 3.14, Python ends a
/// thread that asks for the GIL during shutdown by unwinding its stack, and that aborts the process
/// at the first noexcept frame. Such a thread sleeps here instead, until the process has exited.
template <class Call>
auto call_or_sleep(const Call& call) noexcept {
  try {
    return call();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

/// Calls a module's function, during which the thread may lose the GIL and ask for it again.
template <class... Handles>
nb::object call_helper(const char* module, const char* function, const Handles&... arguments) {
  const auto owned = [](PyObject* result) {
    if (result == nullptr) throw nb::python_error();
    return nb::steal(result);
  };
  const nb::object callee =
      nb::getattr(owned(call_or_sleep([&] { return PyImport_ImportModule(module); })), function);
  return owned(call_or_sleep(
      [&] { return PyObject_CallFunctionObjArgs(callee.ptr(), arguments.ptr()..., nullptr); }));
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {
    call_or_sleep([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

}  // namespace tauloop::python
