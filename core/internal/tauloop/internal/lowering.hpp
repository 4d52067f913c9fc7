#pragma once

#include <tauloop/core/stage.hpp>

#include <span>

namespace tauloop {

// The laws belong to filters/ and controllers/. They only pass through here.
struct CruiseLaw;
struct HeatLaw;
struct LoopGuardOptions;
struct MuLaw;
struct PenaltyLaw;

namespace internal {

struct DryLaw;

struct Bias {
  Token token;
  float amount;
};

/// A back end that cannot call `apply`, such as CUDA's, hands this to each stage and to the
/// controller. Each built-in one that such a back end can run answers with one call, which
/// describes it as plain data. See Component::lower.
class Lowering {
 public:
  virtual void cut(const Operation& operation) = 0;
  virtual void keep_quotes() = 0;

  virtual void logit_bias(std::span<const Bias> biases) = 0;
  virtual void penalties(const PenaltyLaw& law, int last_n, bool prompt) = 0;
  virtual void dry(const DryLaw& law, std::span<const Token> sorted_breakers) = 0;
  virtual void loop_guard(const LoopGuardOptions& options) = 0;

  virtual void mirostat_v1(const MuLaw& law, int m) = 0;
  virtual void mirostat_v2(const MuLaw& law) = 0;
  virtual void thermostat(const MuLaw& law, const HeatLaw& heat) = 0;
  virtual void cruise(const CruiseLaw& law) = 0;

  /// For a stage that can be lowered, but not with this setting.
  virtual void refuse(const char* setting) = 0;

 protected:
  ~Lowering() = default;
};

}  // namespace internal
}  // namespace tauloop
