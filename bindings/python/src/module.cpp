// The module tauloop._core. _core.pyi documents its interface.

#include "bindings.hpp"

#include <tauloop/core/error.hpp>

#include <cstring>

namespace tauloop::python {
namespace {

void raise(PyObject* type, const std::exception& error) {
  // A message may quote a file that is not UTF-8.
  const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
  PyErr_SetObject(type, nb::steal(PyUnicode_DecodeUTF8(error.what(), size, "replace")).ptr());
}

void bind_errors(nb::module_& module) {
  PyObject* row_error = PyErr_NewException("tauloop.RowError", PyExc_ValueError, nullptr);
  module.attr("RowError") = nb::handle(row_error);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const RowError& error) {
          raise(static_cast<PyObject*>(type), error);
        } catch (const InputError& error) {
          raise(PyExc_ValueError, error);
        } catch (const Error& error) {
          raise(PyExc_RuntimeError, error);
        }
      },
      row_error);
}

}  // namespace
}  // namespace tauloop::python

NB_MODULE(_core, module) {
  using namespace tauloop::python;
  nb::set_leak_warnings(false);  // Hosts keep their processors until after the interpreter ends.
  module.attr("__version__") = TAULOOP_VERSION;
  bind_errors(module);
  bind_values(module);
  bind_config(module);
  bind_sampler(module);
  bind_batch_sampler(module);
  bind_loop_detector(module);
  bind_sequences(module);
  bind_guards(module);
}
