#include "plan.hpp"

#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/internal/mass.hpp>
#include <tauloop/internal/moving_target.hpp>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace tauloop::gpu {
namespace {

[[noreturn]] void refuse(const char* kind, std::string_view name) {
  throw InputError(std::string("CUDA cannot run the ") + kind + " '" + std::string(name) +
                   "'; use the CPU back end");
}

/// Follows the chain to see which masses of the uncut row it asks for, and how deep it looks.
void plan_passes(Plan& plan) {
  std::vector<Operation> chain(plan.operations, plan.operations + plan.operation_count);
  if (plan.control == Plan::Control::mirostat_v2 || plan.control == Plan::Control::thermostat)
    chain.push_back({.cut = MirostatV2::cut(0)});
  if (plan.control == Plan::Control::mirostat_v1)
    chain.push_back({.cut = Cut::first(max_vocab_size)});
  if (plan.control == Plan::Control::cruise) chain.push_back({.cut = plan.cruise.cut(1)});

  std::vector<float> scales;
  const auto want = [&](double temperature) {
    const float scale = internal::scale_of(temperature);
    if (std::ranges::count(scales, scale) == 0) scales.push_back(scale);
  };
  if (plan.statistics ||
      (plan.control != Plan::Control::none && plan.feedback == Distribution::model) ||
      (plan.logprobs > 0 && plan.logprobs_of == Distribution::model)) {
    want(1);
  }
  double temperature = 1;
  double deepest = max_vocab_size;
  bool cut = false;
  for (const Operation& operation : chain) {
    const Cut::Kind kind = operation.cut.kind;
    if (operation.temperature == 0) {
      deepest = 1;
      cut = true;
      break;
    }
    temperature = internal::heated(temperature, operation.temperature);
    const bool needs_mass = kind == Cut::Kind::mass || kind == Cut::Kind::surprise ||
                            kind == Cut::Kind::top_squared || kind == Cut::Kind::eta ||
                            kind == Cut::Kind::collision;
    if (needs_mass && !(cut && plan.compose == Compose::sequential)) {
      want(temperature);
      if (kind == Cut::Kind::collision) want(temperature / 2);
    }
    if (kind == Cut::Kind::rank) deepest = std::min(deepest, operation.cut.value);
    cut = cut || kind != Cut::Kind::none;
  }
  if (!cut) want(temperature);
  std::copy_n(scales.begin(), std::min<std::size_t>(scales.size(), 2), plan.mass_scales);

  // A guess may be off by a factor of a few either way, so aim well inside both limits.
  deepest =
      std::max<double>({deepest, static_cast<double>(plan.m), static_cast<double>(plan.logprobs)});
  plan.candidates =
      static_cast<std::int32_t>(std::clamp(6 * deepest, 128.0, candidate_capacity / 3.0));
}

/// Takes the edits off the front of the chain, where they must stand, in this order.
void take_edits(std::span<const std::shared_ptr<const Stage>>& stages, int room,
                Compiled& compiled) {
  const auto take = [&]<class Wanted>(const Wanted*& found) {
    found = stages.empty() ? nullptr : dynamic_cast<const Wanted*>(stages[0].get());
    if (found != nullptr) stages = stages.subspan(1);
    return found != nullptr;
  };
  Plan& plan = compiled.plan;
  const std::size_t all = stages.size();
  if (const LogitBias* bias = nullptr; take(bias)) {
    if (bias->reads_history()) refuse("biases of several tokens in", bias->name());
    for (const auto& [token, amount] : bias->biases())
      compiled.biases.push_back({std::get<Token>(token), static_cast<float>(amount)});
    plan.biases = static_cast<std::int32_t>(compiled.biases.size());
  }
  if (const Penalties* penalties = nullptr; take(penalties)) {
    if (!penalties->counts_prompt()) refuse("setting", "penalties.prompt: false");
    plan.penalty = penalties->law();
    compiled.window_is_all = penalties->last_n() < 0;
    plan.window = compiled.window_is_all ? std::max(1, room - plan.biases) : penalties->last_n();
  }
  compiled.dry_place = all - stages.size();
  take(compiled.dry);
  if (plan.window > room - plan.biases || (compiled.edited() && room == 0)) {
    throw InputError(
        "logit_bias, penalties.last_n or dry needs more room on CUDA than BatchOptions::edits, "
        "which is " +
        std::to_string(room));
  }
}

void take_controller(const Controller& controller, Plan& plan) {
  plan.feedback = controller.feedback();
  if (const auto* cruise = dynamic_cast<const Cruise*>(&controller)) {
    plan.control = Plan::Control::cruise;
    plan.cruise = cruise->law();
    return;
  }
  if (const auto* v1 = dynamic_cast<const MirostatV1*>(&controller)) {
    plan.control = Plan::Control::mirostat_v1;
    plan.m = v1->m();
  } else if (const auto* thermostat = dynamic_cast<const Thermostat*>(&controller)) {
    plan.control = Plan::Control::thermostat;
    plan.heat = thermostat->heat();
  } else if (dynamic_cast<const MirostatV2*>(&controller) != nullptr) {
    plan.control = Plan::Control::mirostat_v2;
  } else {
    refuse("controller", controller.name());
  }
  plan.law = static_cast<const MuController&>(controller).law();
}

}  // namespace

Compiled compile(const Request& request, int edits) {
  Compiled compiled;
  Plan& plan = compiled.plan;
  std::span stages(request.pipeline.stages());
  take_edits(stages, edits, compiled);
  for (const auto& stage : stages) {
    const auto* plain = dynamic_cast<const PlainStage*>(stage.get());
    if (plain == nullptr) refuse("stage", stage->name());
    require_range("the number of stages on CUDA", plan.operation_count + 1, 0, max_operations);
    require_range("temperature", plain->operation().temperature, 0, DBL_MAX);
    plan.operations[plan.operation_count++] = plain->operation();
  }
  plan.compose = request.pipeline.compose();
  if (const Controller* controller = request.pipeline.controller())
    take_controller(*controller, plan);
  if (const internal::MovingTarget* moving = request.pipeline.moving_target()) {
    const Targets& targets = moving->targets();
    if (!targets.schedule.empty()) refuse("setting", "controller.schedule");
    refuse("setting", targets.sections.empty() ? "controller.tau: auto" : "controller.sections");
  }
  if (request.entropy) refuse("statistic", "entropy");
  plan.statistics = request.statistics;
  plan.logprobs = request.logprobs;
  plan.logprobs_of = request.logprobs_of;
  if (plan.feedback == Distribution::received || plan.logprobs_of == Distribution::received)
    refuse("distribution", "received");
  plan_passes(plan);
  return compiled;
}

}  // namespace tauloop::gpu
