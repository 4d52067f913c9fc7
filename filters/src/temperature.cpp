#include <tauloop/filters/temperature.hpp>

#include <tauloop/internal/filter_parameters.hpp>

namespace tauloop {

Temperature::Temperature(double temperature)
    : PlainStage(
          {.temperature = internal::parameters::temperature.checked(temperature), .cut = {}}) {}

}  // namespace tauloop
