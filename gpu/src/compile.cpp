#include "compile.hpp"

#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/filters/keep_quotes.hpp>
#include <tauloop/internal/quotable.hpp>

#include <algorithm>
#include <string>
#include <utility>

namespace tauloop::gpu {
namespace {

[[noreturn]] void cannot_run(const std::string& what) {
  throw InputError("CUDA cannot run " + what + "; use the CPU back end");
}

std::string quoted(std::string_view name) { return "'" + std::string(name) + "'"; }

/// This is the only place that knows which stages and controllers the kernel has.
class Compiler {
 public:
  explicit Compiler(internal::Sequence& sequence) : sequence_(sequence) {}

  /// In their order.
  void add_stage(const Stage& stage) {
    name_ = stage.name();
    if (!add_if_one_of<PlainStage, KeepQuotes, LogitBias, Penalties, Dry, LoopGuard>(stage))
      cannot_run("the stage " + quoted(name_));
    ++place_;
  }

  void add_controller(const Controller& controller) {
    if (!add_if_one_of<MirostatV1, MirostatV2, Thermostat, Cruise>(controller))
      cannot_run("the controller " + quoted(controller.name()));
    plan_.controller.feedback = controller.feedback();
    plan_.controller.start = controller.start();
  }

  Compiled take() { return std::move(compiled_); }

 private:
  using Kind = PlainController::Kind;

  template <class... Known>
  bool add_if_one_of(const Component& part) {
    const auto add_if = [this](const auto* known) {
      if (known != nullptr) this->add(*known);
      return known != nullptr;
    };
    return (add_if(dynamic_cast<const Known*>(&part)) || ...);
  }

  void add(const Operation& operation) {
    if (plan_.operation_count == max_operations)
      cannot_run("more than " + std::to_string(max_operations) + " filters");
    require_range("temperature", operation.temperature, 0, DBL_MAX);
    plan_.operations[plan_.operation_count++] = operation;
    if (first_cut_.empty() && (operation.cut.kind != Cut::Kind::none || operation.temperature == 0))
      first_cut_ = name_;
  }

  void add(const PlainStage& stage) { add(stage.operation()); }

  void add(const KeepQuotes& /*stage*/) {
    compiled_.quotes_place = place_;
    add(Operation{.cut = Cut::first(1)});  // First, so that no refusal depends on the prompt.
    const int link = plan_.operation_count - 1;
    if (static_cast<const internal::Quotable*>(sequence_.memory(place_))->stays_out()) {
      plan_.operations[link] = {};
    } else {
      plan_.only_in_quotes |= 1U << link;
    }
    look_back(with_prompt, -1);
  }

  void add(const LogitBias& stage) {
    if (!stage.law().phrases.empty()) cannot_run("biases of several tokens in logit_bias");
    add_edit(Edit::logit_bias);
    compiled_.biases = stage.law().biases;
    plan_.bias_count = static_cast<std::int32_t>(compiled_.biases.size());
  }

  void add(const Penalties& stage) {
    add_edit(Edit::penalties);
    plan_.penalty = stage.law();
    plan_.penalty_text = plan_.penalty.prompt ? with_prompt : generated;
    look_back(plan_.penalty_text, plan_.penalty.last_n);
  }

  void add(const Dry& stage) {
    const Dry::Law& law = stage.law();
    if (!law.phrases.empty()) cannot_run("dry.breakers of several tokens");
    add_edit(Edit::dry);
    plan_.dry = static_cast<const internal::DryLaw&>(law);
    look_back(law.prompt ? with_prompt : generated, law.last_n);
    if (!law.breakers.empty())
      compiled_.breakers.resize(mask_words(static_cast<std::size_t>(sequence_.vocab_size())));
    for (const Token token : law.breakers)
      compiled_.breakers[static_cast<std::size_t>(token / 32)] |= 1U << token % 32;
  }

  void add(const LoopGuard& guard) {
    if (std::exchange(compiled_.guard_place, place_))
      cannot_run(quoted(name_) + " twice in one pipeline");
    if (guard.options().steers()) add_edit(Edit::loop_guard);
    plan_.guard_action = guard.options().action;
    look_back(generated, -1);  // The host reads any steps that it has missed from this history.
  }

  void add(const MirostatV1& v1) {
    plan_.controller = {.kind = Kind::mirostat_v1, .m = v1.m(), .mu = v1.law()};
  }
  void add(const MirostatV2& v2) { plan_.controller = {.kind = Kind::mirostat_v2, .mu = v2.law()}; }
  void add(const Thermostat& each) {
    plan_.controller = {.kind = Kind::thermostat, .mu = each.law(), .heat = each.options()};
  }
  void add(const Cruise& cruise) {
    plan_.controller = {.kind = Kind::cruise, .cruise = cruise.law()};
  }

  /// The kernel makes its edits in the whole row, before it knows of any cut.
  void add_edit(Edit edit) {
    if (!first_cut_.empty()) cannot_run(quoted(name_) + " after " + quoted(first_cut_));
    if (std::count(plan_.edits, plan_.edits + plan_.edit_count, edit) > 0)
      cannot_run(quoted(name_) + " twice in one pipeline");
    plan_.edits[plan_.edit_count++] = edit;
  }

  /// -1 is all the way.
  void look_back(Text text, int tokens) {
    std::size_t& reach = compiled_.reach[text];
    reach =
        std::max(reach, tokens < 0 ? Compiled::whole_history : static_cast<std::size_t>(tokens));
  }

  internal::Sequence& sequence_;
  Compiled compiled_;
  Plan& plan_ = compiled_.plan;
  std::size_t place_ = 0;
  std::string_view name_;       ///< Of the component that is being added.
  std::string_view first_cut_;  ///< The name of the first stage that may take tokens out.
};

}  // namespace

Compiled compile(const Request& request, internal::Sequence& sequence) {
  const Pipeline& pipeline = sequence.pipeline();
  Compiler compiler(sequence);
  for (const auto& stage : pipeline.stages()) compiler.add_stage(*stage);
  if (pipeline.controller() != nullptr) compiler.add_controller(*pipeline.controller());

  Compiled compiled = compiler.take();
  Plan& plan = compiled.plan;
  plan.compose = pipeline.compose();
  plan.has_targets = pipeline.has_targets();
  plan.statistics = request.statistics;
  plan.logprobs = request.logprobs;
  plan.logprobs_of = request.logprobs_of;
  if (request.entropy) cannot_run("the statistic 'entropy'");
  if (plan.controller.feedback == Distribution::received ||
      plan.logprobs_of == Distribution::received)
    cannot_run("the distribution 'received'");
  return compiled;
}

}  // namespace tauloop::gpu
