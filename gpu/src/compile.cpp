#include "compile.hpp"

#include <tauloop/internal/moving_target.hpp>

#include <algorithm>
#include <string>
#include <utility>

namespace tauloop::gpu {
namespace {

[[noreturn]] void cannot_run(const std::string& what) {
  throw InputError("CUDA cannot run " + what + "; use the CPU back end");
}

std::string quoted(std::string_view name) { return "'" + std::string(name) + "'"; }

class Compiler final : public internal::Lowering {
 public:
  explicit Compiler(const internal::Sequence& sequence) : sequence_(sequence) {}

  /// The stages in their order, and then the controller.
  void add(const Component& component, const char* kind) {
    name_ = component.name();
    described_ = false;
    component.lower(*this);
    if (!described_) cannot_run(std::string("the ") + kind + " " + quoted(name_));
    ++place_;
  }

  Compiled take() { return std::move(compiled_); }

  void cut(const Operation& operation) override {
    if (plan_.operation_count == max_operations)
      cannot_run("more than " + std::to_string(max_operations) + " temperatures and cuts");
    require_range("temperature", operation.temperature, 0, DBL_MAX);
    plan_.operations[plan_.operation_count++] = operation;
    if (first_cut_.empty() && (operation.cut.kind != Cut::Kind::none || operation.temperature == 0))
      first_cut_ = name_;
    described_ = true;
  }

  void keep_quotes() override {
    compiled_.quotes_place = place_;
    plan_.only_in_quotes |= 1U << plan_.operation_count;
    cut({.cut = Cut::first(1)});
    look_back(with_prompt, -1);
  }

  void logit_bias(std::span<const internal::Bias> biases) override {
    add_edit(Edit::logit_bias);
    compiled_.biases.assign(biases.begin(), biases.end());
    plan_.bias_count = static_cast<std::int32_t>(biases.size());
  }

  void penalties(const PenaltyLaw& law, int last_n, bool prompt) override {
    add_edit(Edit::penalties);
    plan_.penalty = law;
    plan_.penalty_window = last_n;
    plan_.penalty_text = prompt ? with_prompt : generated;
    look_back(plan_.penalty_text, last_n);
  }

  void dry(const internal::DryLaw& law, std::span<const Token> sorted_breakers) override {
    add_edit(Edit::dry);
    plan_.dry = law;
    look_back(law.prompt ? with_prompt : generated, law.last_n);
    if (sorted_breakers.empty()) return;
    compiled_.breakers.resize(mask_words(static_cast<std::size_t>(sequence_.vocab_size())));
    for (const Token token : sorted_breakers)
      compiled_.breakers[static_cast<std::size_t>(token / 32)] |= 1U << token % 32;
  }

  void loop_guard(const LoopGuardOptions& options) override {
    if (std::exchange(compiled_.guard_place, place_))
      cannot_run(quoted(name_) + " twice in one chain");
    if (options.steers()) add_edit(Edit::loop_guard);
    plan_.guard_action = options.action;
    look_back(generated, -1);  // The host reads any steps that it has missed from this history.
    described_ = true;
  }

  void mirostat_v1(const MuLaw& law, int m) override {
    control({.kind = PlainController::Kind::mirostat_v1, .m = m, .mu = law});
  }
  void mirostat_v2(const MuLaw& law) override {
    control({.kind = PlainController::Kind::mirostat_v2, .mu = law});
  }
  void thermostat(const MuLaw& law, const HeatLaw& heat) override {
    control({.kind = PlainController::Kind::thermostat, .mu = law, .heat = heat});
  }
  void cruise(const CruiseLaw& law) override {
    control({.kind = PlainController::Kind::cruise, .cruise = law});
  }

  void refuse(const char* setting) override { cannot_run(setting); }

 private:
  /// The kernel makes its edits in the whole row, before it knows of any cut.
  void add_edit(Edit edit) {
    if (!first_cut_.empty()) cannot_run(quoted(name_) + " after " + quoted(first_cut_));
    if (std::count(plan_.edits, plan_.edits + plan_.edit_count, edit) > 0)
      cannot_run(quoted(name_) + " twice in one chain");
    plan_.edits[plan_.edit_count++] = edit;
    described_ = true;
  }

  /// -1 is all the way.
  void look_back(Text text, int tokens) {
    std::size_t& reach = compiled_.reach[text];
    reach =
        std::max(reach, tokens < 0 ? Compiled::whole_history : static_cast<std::size_t>(tokens));
  }

  void control(const PlainController& plain) {
    const Controller& controller = *sequence_.pipeline().controller();
    plan_.controller = plain;
    plan_.controller.feedback = controller.feedback();
    plan_.controller.start = controller.start();
    described_ = true;
  }

  const internal::Sequence& sequence_;
  Compiled compiled_;
  Plan& plan_ = compiled_.plan;
  std::size_t place_ = 0;
  std::string_view name_;       ///< Of the component that is being added.
  std::string_view first_cut_;  ///< The name of the first stage that may take tokens out.
  bool described_ = false;
};

}  // namespace

Compiled compile(const Request& request, const internal::Sequence& sequence) {
  const Pipeline& pipeline = sequence.pipeline();
  Compiler compiler(sequence);
  for (const auto& stage : pipeline.stages()) compiler.add(*stage, "stage");
  if (pipeline.controller() != nullptr) compiler.add(*pipeline.controller(), "controller");

  Compiled compiled = compiler.take();
  Plan& plan = compiled.plan;
  plan.compose = pipeline.compose();
  plan.has_targets = pipeline.moving_target() != nullptr;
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
