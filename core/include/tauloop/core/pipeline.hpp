#pragma once

#include <tauloop/core/controller.hpp>
#include <tauloop/core/stage.hpp>
#include <tauloop/core/state.hpp>
#include <tauloop/core/targets.hpp>

#include <cstdint>
#include <memory>
#include <vector>

namespace tauloop {

namespace internal {
class MovingTarget;
struct Origin;
}  // namespace internal

/// What each filter and the controller measure.
enum class Compose : std::int32_t {
  intersection,  ///< The uncut distribution; a token must pass them all.
  sequential,    ///< The renormalised survivors of the one before.
};

/// Stages in the order they run, then an optional controller. Immutable and cheap to copy.
class Pipeline {
 public:
  using Stages = std::vector<std::shared_ptr<const Stage>>;

  /// Plain sampling.
  Pipeline() = default;

  explicit Pipeline(Stages stages, std::shared_ptr<const Controller> controller = nullptr,
                    Compose compose = Compose::intersection);

  const Stages& stages() const { return stages_; }
  const Controller* controller() const { return controller_.get(); }
  Compose compose() const { return compose_; }

  /// Whether a sequence has to keep its tokens, for the history or for a memory.
  bool reads_history() const { return reads_history_; }

  /// A copy with one more stage, which runs first.
  Pipeline after(std::shared_ptr<const Stage> first) const;

  /// A copy whose controller follows these targets. Throws InputError if it has no tau, or they
  /// make no sense.
  Pipeline with_targets(Targets targets) const;

  /// What carries out the targets of `with_targets`, or null if there are none.
  const internal::MovingTarget* moving_target() const { return moving_target_.get(); }

  /// The config that it was made from, which saved states record; null if it was made by hand.
  const std::shared_ptr<const internal::Origin>& origin() const { return origin_; }
  Pipeline with_origin(internal::Origin origin) const;

  /// Whether any part of it names a token by its text, and so needs `with_vocabulary` first.
  bool needs_vocabulary() const;

  /// Whether any part needs it, or does better with it, as the loop guard does.
  bool uses_vocabulary() const;

  /// A copy whose stages and controller know the tokens' texts.
  Pipeline with_vocabulary(Vocabulary vocabulary) const;

  /// Throws InputError if any of them names a token beyond the vocabulary, or still by its text.
  void check(int vocab_size) const;

  /// Returns `tau`, or throws InputError if it is out of range or the controller has none.
  double checked_tau(double tau) const;

  /// Changes the target of a sequence's state, as Sampler::set_tau does.
  void set_tau(SequenceState& state, double tau, Mu mu) const;

  /// The state of a new sequence.
  SequenceState start(Seed seed) const;

 private:
  Stages stages_;
  std::shared_ptr<const Controller> controller_;
  std::shared_ptr<const internal::MovingTarget> moving_target_;
  std::shared_ptr<const internal::Origin> origin_;
  Compose compose_ = Compose::intersection;
  bool reads_history_ = false;
};

}  // namespace tauloop
