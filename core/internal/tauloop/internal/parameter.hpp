#pragma once

#include <tauloop/core/error.hpp>

#include <cfloat>
#include <optional>

namespace tauloop::internal {

/// A numeric option of a built-in stage or controller. This is its only declaration: the
/// constructor checks its argument against it (see Component::keep_setting), and the config loader,
/// the schema, `--help` and the manual's table are all made from it.
struct Parameter {
  const char* name;
  std::optional<double> default_value = std::nullopt;
  double low = -DBL_MAX;
  double high = DBL_MAX;
  bool is_integer = false;

  /// The lowest value in a config, if that is not `low`. A config may have a further value that
  /// turns the stage off, or leave out values too small to be meant.
  std::optional<double> config_low = std::nullopt;

  const char* help = "";  ///< It may hold Markdown's backticks.

  /// Returns `value`, or throws an InputError that names the option and its range.
  template <class Number>
  Number checked(Number value) const {
    require_range(name, value, low, high);
    return value;
  }
};

}  // namespace tauloop::internal
