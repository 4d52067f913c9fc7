#include "bindings.hpp"

#include <tauloop/loops/loop_detector.hpp>

#include <nanobind/stl/string_view.h>

namespace tauloop::python {
namespace {

/// A str from a decoder may hold lone surrogates. Each stays one character.
nb::bytes utf8_of(nb::handle text) {
  if (nb::isinstance<nb::str>(text))
    return nb::borrow<nb::bytes>(text.attr("encode")("utf-8", "surrogatepass"));
  if (PyObject_CheckBuffer(text.ptr()) == 0) throw nb::type_error("the text must be str or bytes");
  return nb::bytes(text);
}

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

}  // namespace

void bind_loop_detector(nb::module_& module) {
  nb::class_<LoopDetector>(module, "LoopDetector")
      .def(
          "__init__",
          [](LoopDetector* place, nb::handle prompt, int patience) {
            new (place) LoopDetector(prompt.is_none() ? "" : view_of(utf8_of(prompt)), patience);
          },
          "prompt"_a = nb::none(), nb::kw_only(), "patience"_a = LoopDetector::default_patience)
      .def(
          "feed",
          [](LoopDetector& self, nb::handle text) {
            return name_of(self.feed(view_of(utf8_of(text))));
          },
          "text"_a)
      .def_prop_ro("verdict", [](const LoopDetector& self) { return name_of(self.verdict()); })
      .def_prop_ro("highest", [](const LoopDetector& self) { return name_of(self.highest()); })
      .def_prop_ro("loop_start", [](const LoopDetector& self) {
        const std::optional<TextOffset> start = self.loop_start();
        return start ? std::optional(start->characters) : std::nullopt;
      });
}

}  // namespace tauloop::python
