#pragma once

#include <tauloop/core/error.hpp>
#include <tauloop/models/language_model.hpp>

#include <nanobind/nanobind.h>

#include <memory>
#include <string>

namespace tauloop::python {

namespace nb = nanobind;

/// A reference that may be let go of without the GIL.
using Held = std::shared_ptr<nb::object>;

inline Held hold(nb::object object) {
  return {new nb::object(std::move(object)), [](nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

/// Runs Python code with the GIL. A ValueError becomes an InputError, and any other an Error.
template <class Call>
auto in_python(const Call& call) {
  const nb::gil_scoped_acquire gil;
  try {
    return call();
  } catch (const nb::python_error& error) {
    const std::string message = nb::str(error.value()).c_str();
    if (error.matches(PyExc_ValueError)) throw InputError(message);
    throw Error(error.matches(PyExc_RuntimeError) ? message : nb::repr(error.value()).c_str());
  }
}

/// Opens one of tauloop._backend's models.
std::unique_ptr<LanguageModel> open_python_model(const ModelOptions& options);

}  // namespace tauloop::python
