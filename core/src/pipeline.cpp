#include <tauloop/core/pipeline.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/moving_target.hpp>
#include <tauloop/internal/saved_state.hpp>

#include <algorithm>
#include <random>
#include <utility>

namespace tauloop {

Seed Seed::random() {
  std::random_device entropy;
  return {std::uniform_int_distribution<std::uint64_t>(0, (1ULL << 53) - 1)(entropy)};
}

Pipeline::Pipeline(Stages stages, std::shared_ptr<const Controller> controller, Compose compose)
    : stages_(std::move(stages)), controller_(std::move(controller)), compose_(compose) {
  const auto note = [this](const Component& part) {
    reads_history_ = reads_history_ || part.reads_history() || part.make_memory();
  };
  for (const auto& stage : stages_) {
    if (!stage) throw InputError("Pipeline: a stage is null");
    note(*stage);
  }
  if (controller_) note(*controller_);
}

Pipeline Pipeline::after(std::shared_ptr<const Stage> first) const {
  Stages stages = stages_;
  stages.insert(stages.begin(), std::move(first));
  Pipeline copy(std::move(stages), controller_, compose_);
  copy.moving_target_ = moving_target_;
  return copy;
}

Pipeline Pipeline::with_targets(Targets targets) const {
  Pipeline copy = *this;
  copy.moving_target_ = nullptr;
  copy.origin_ = nullptr;
  if (targets.automatic || targets.band || !targets.schedule.empty() || !targets.sections.empty())
    copy.moving_target_ = std::make_shared<internal::MovingTarget>(std::move(targets), controller_);
  return copy;
}

Pipeline Pipeline::with_origin(internal::Origin origin) const {
  Pipeline copy = *this;
  copy.origin_ = std::make_shared<const internal::Origin>(std::move(origin));
  return copy;
}

bool Pipeline::uses_vocabulary() const {
  return needs_vocabulary() || std::ranges::any_of(stages_, &Stage::uses_vocabulary) ||
         (controller_ && controller_->uses_vocabulary());
}

bool Pipeline::needs_vocabulary() const {
  return std::ranges::any_of(stages_, &Stage::needs_vocabulary) ||
         (controller_ && controller_->needs_vocabulary()) ||
         (moving_target_ && moving_target_->needs_vocabulary());
}

Pipeline Pipeline::with_vocabulary(Vocabulary vocabulary) const {
  Stages stages = stages_;
  for (auto& stage : stages) {
    if (auto copy = stage->with_vocabulary(vocabulary)) stage = std::move(copy);
  }
  const auto controller = controller_ ? controller_->with_vocabulary(vocabulary) : nullptr;
  Pipeline copy(std::move(stages), controller ? controller : controller_, compose_);
  copy.origin_ = origin_;
  if (moving_target_) {
    copy.moving_target_ = std::make_shared<internal::MovingTarget>(
        moving_target_->with_vocabulary(vocabulary, copy.controller_));
  }
  return copy;
}

void Pipeline::check(int vocab_size) const {
  for (const auto& stage : stages_) stage->check(vocab_size);
  if (controller_) controller_->check(vocab_size);
  if (moving_target_) moving_target_->check(vocab_size);
}

double Pipeline::checked_tau(double tau) const {
  if (!controller_ || !controller_->has_tau())
    throw InputError("tau cannot be set: no controller here has one");
  return require_range("tau", tau, 0, DBL_MAX);
}

void Pipeline::set_tau(SequenceState& state, double tau, Mu mu) const {
  checked_tau(tau);
  internal::set_tau(*controller_, moving_target_ != nullptr, state, tau, mu);
}

SequenceState Pipeline::start(Seed seed) const {
  SequenceState state{seed, 0, controller_ ? controller_->start() : ControlState{}};
  if (moving_target_) moving_target_->start(state);
  return state;
}

}  // namespace tauloop
