#pragma once

#include <tauloop/controllers/cruise.hpp>
#include <tauloop/controllers/thermostat.hpp>
#include <tauloop/core/request.hpp>
#include <tauloop/core/stage.hpp>
#include <tauloop/filters/dry.hpp>
#include <tauloop/filters/penalties.hpp>

#include <cstdint>
#include <vector>

namespace tauloop::gpu {

inline constexpr int max_operations = 12;

/// The most candidates that a block holds. Rows with more are searched where they lie.
inline constexpr int candidate_capacity = 4096;

/// A request as plain data for the kernel.
struct Plan {
  enum class Control : std::int32_t { none, mirostat_v1, mirostat_v2, thermostat, cruise };

  std::int32_t biases = 0;
  std::int32_t window = 0;  ///< How many recent tokens the penalties see.
  PenaltyLaw penalty;

  Operation operations[max_operations];
  std::int32_t operation_count = 0;
  Compose compose = Compose::intersection;

  Control control = Control::none;
  Distribution feedback = Distribution::model;
  std::int32_t m = 0;
  MuLaw law = {};
  HeatLaw heat;
  CruiseLaw cruise = {};

  bool statistics = false;
  std::int32_t logprobs = 0;
  Distribution logprobs_of = Distribution::model;

  /// What the passes over the row should prepare. These decide only the speed: the scales at which
  /// the whole row's mass will be wanted (0 for none), and how many candidates to aim for.
  float mass_scales[2] = {};
  std::int32_t candidates = 0;
};

struct Edit {
  Token token;
  float bias;
};

/// A request's plan, with what the host keeps beside it.
struct Compiled {
  Plan plan;
  std::vector<Edit> biases;
  const Dry* dry = nullptr;
  std::size_t dry_place = 0;   ///< Among the pipeline's stages.
  bool window_is_all = false;  ///< The penalties see every token, so the window bounds the length.

  bool edited() const { return plan.biases > 0 || plan.window > 0 || dry != nullptr; }
};

/// Throws InputError, naming the stage or the controller, if the kernel cannot run it with room for
/// this many edits.
Compiled compile(const Request& request, int edits);

}  // namespace tauloop::gpu
