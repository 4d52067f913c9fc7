#pragma once

#include "plan.hpp"

#include <tauloop/internal/batch_backend.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace tauloop::gpu {

/// A request's plan, with the arrays that its pointers are to lead to once they are on the device.
struct Compiled {
  static constexpr std::size_t whole_history = SIZE_MAX;

  Plan plan;
  std::vector<internal::Bias> biases;
  std::vector<std::uint32_t> breakers;
  std::size_t reach[text_kinds] = {};  ///< How many tokens back its stages look in each Text.

  std::optional<std::size_t> guard_place;  ///< Among the stages.
  std::optional<std::size_t> quotes_place;

  bool keeps_feedback() const {
    return guard_place && plan.controller.kind != PlainController::Kind::none;
  }
};

/// Throws InputError, naming the stage or the setting, if the kernel cannot run the request.
Compiled compile(const Request& request, internal::Sequence& sequence);

}  // namespace tauloop::gpu
