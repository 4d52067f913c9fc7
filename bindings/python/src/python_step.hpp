#pragma once

#include <tauloop/core/state.hpp>

#include <utility>
#include <vector>

namespace tauloop::python {

/// Python's Step, which also has what C++ keeps in a RowResult.
struct PythonStep : Step {
  int status = 0;  ///< A RowStatus.
  std::vector<std::pair<Token, float>> logprobs = {};
};

}  // namespace tauloop::python
