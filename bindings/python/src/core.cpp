// The module tauloop._core: its errors and plain values. _core.pyi documents the interface.

#include "core.hpp"

#include <nanobind/operators.h>

#include <array>
#include <cmath>
#include <cstring>

namespace tauloop::python {
namespace {

constexpr int pickle_format = 2;
constexpr std::array status_names{"ok",        "idle", "nan_logit", "no_allowed_token",
                                  "bad_token", "full", "stale",     "failed"};

std::optional<double> known(double figure) {
  return std::isnan(figure) ? std::nullopt : std::optional(figure);
}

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

/// Pickles a plain value as the format and the fields that `each` visits. Format 1 had only the
/// first `fields_of_format_1` of them.
template <class Value, class Each>
void make_picklable(nb::class_<Value>& type, std::size_t fields_of_format_1, Each each) {
  type.def("__getstate__", [=](Value value) {
    return each(value, [](auto&... fields) { return nb::make_tuple(pickle_format, fields...); });
  });
  type.def("__setstate__", [=](Value* place, const nb::tuple& state) {
    Value value;
    each(value, [&]<class... Field>(Field&... fields) {
      const int format = !state.empty() ? nb::cast<int>(state[0]) : 0;
      const std::size_t count = format == 1 ? fields_of_format_1 : sizeof...(fields);
      if (format < 1 || format > pickle_format || state.size() != 1 + count)
        throw InputError("the pickle is damaged, or needs a newer tauloop");
      std::size_t next = 0;
      ((fields = ++next <= count ? nb::cast<Field>(state[next]) : fields), ...);
    });
    new (place) Value(value);
  });
}

auto fields_of(ControlState& control) {
  return std::tie(control.tau, control.mu, control.stretch_steps, control.stretch_miss,
                  control.unreachable, control.own[0], control.own[1]);
}

template <std::size_t... section>
auto section_fields(TargetState& target, std::index_sequence<section...> /*sections*/) {
  return std::tuple_cat(
      std::tie(target.to_measure[0], target.to_measure[section + 1]..., target.matched[section]...),
      fields_of(target.waiting[0]), fields_of(target.waiting[section + 1])...);
}

void bind_values(nb::module_& module) {
  nb::class_<Result> step(module, "Step");
  step.def_ro("token", &Result::token)
      .def_ro("kept", &Result::kept)
      .def_ro("surprise_bits", &Result::surprise_bits)
      .def_ro("sampled_surprise_bits", &Result::sampled_surprise_bits)
      .def_ro("unreachable", &Result::unreachable)
      .def_ro("looping", &Result::looping)
      .def_ro("should_stop", &Result::should_stop)
      .def_ro("logprobs", &Result::logprobs)
      .def_prop_ro("tau", [](const Result& self) { return known(self.tau); })
      .def_prop_ro("mu", [](const Result& self) { return known(self.mu); })
      .def_prop_ro("temperature", [](const Result& self) { return known(self.temperature); })
      .def_prop_ro(
          "status",
          [](const Result& self) { return status_names.at(static_cast<std::size_t>(self.status)); })
      .def("__repr__", [](nb::handle self) {
        return nb::str(
                   "Step(token={0.token}, surprise_bits={0.surprise_bits:.4g}, mu={0.mu}, "
                   "kept={0.kept}, status={0.status!r})")
            .format(self);
      });
  make_picklable(step, 8, [](Result& self, auto visit) {
    return visit(self.token, self.kept, self.surprise_bits, self.sampled_surprise_bits, self.mu,
                 self.unreachable, self.temperature, self.status, self.looping, self.should_stop,
                 self.tau, self.logprobs);
  });

  nb::class_<SequenceState> state(module, "State");
  state.def_ro("step", &SequenceState::step)
      .def_prop_ro("seed", [](const SequenceState& self) { return self.seed.value; })
      .def_prop_ro("stream", [](const SequenceState& self) { return self.seed.stream; })
      .def_prop_ro("tau", [](const SequenceState& self) { return self.control.tau; })
      .def_prop_ro("mu", [](const SequenceState& self) { return self.control.mu; })
      .def("__eq__", std::equal_to<SequenceState>(), nb::is_operator())
      .def("__repr__", [](nb::handle self) {
        return nb::str(
                   "State(seed={0.seed}, stream={0.stream}, step={0.step}, tau={0.tau}, mu={0.mu})")
            .format(self);
      });
  make_picklable(state, 10, [](SequenceState& self, auto visit) {
    TargetState& target = self.target;
    auto fields = std::tuple_cat(
        std::tie(self.seed.value, self.seed.stream, self.step), fields_of(self.control),
        std::tie(self.length, self.fingerprint, target.section, target.set_by_hand),
        section_fields(target, std::make_index_sequence<max_sections>()));
    return std::apply(visit, fields);
  });
}

}  // namespace

std::vector<Token> tokens_from(nb::handle tokens) {
  const nb::object list = nb::isinstance<nb::list>(tokens) || nb::isinstance<nb::tuple>(tokens)
                              ? nb::borrow(tokens)
                              : call_helper("tauloop._arrays", "as_list", tokens);
  std::vector<Token> ids;
  for (const nb::handle token : list) {
    if (!nb::try_cast(token, ids.emplace_back()))
      throw InputError("tokens must be a flat list of ids");
  }
  return ids;
}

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
}
