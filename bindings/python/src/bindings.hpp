#pragma once

// The parts of the module tauloop._core. module.cpp calls each, and none calls another.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tauloop::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_values(nb::module_& module);
void bind_config(nb::module_& module);
void bind_sampler(nb::module_& module);
void bind_batch_sampler(nb::module_& module);
void bind_loop_detector(nb::module_& module);
void bind_sequences(nb::module_& module);
void bind_guards(nb::module_& module);

}  // namespace tauloop::python
