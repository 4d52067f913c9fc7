#pragma once

#include <tauloop/core/controller.hpp>
#include <tauloop/core/targets.hpp>

#include <memory>
#include <string>
#include <vector>

namespace tauloop::internal {

/// Carries out a pipeline's Targets. It is immutable: all that moves is in the SequenceState, so
/// that forks, rollbacks and saving need nothing more.
class MovingTarget {
 public:
  /// Throws InputError if the targets make no sense.
  MovingTarget(Targets targets, std::shared_ptr<const Controller> controller);

  /// A copy for this controller that can find the markers which are texts.
  MovingTarget with_vocabulary(Vocabulary vocabulary,
                               std::shared_ptr<const Controller> controller) const;

  /// Throws InputError if a marker has an id beyond the vocabulary, or is a text and there is none.
  void check(int vocab_size) const;

  const Targets& targets() const { return targets_; }

  /// As Component::settings.
  std::vector<double> settings() const;

  void start(SequenceState& state) const;

  /// Takes the controller's place while tau is being measured.
  void measure(SequenceState& state, const SeenToken& token) const;

  /// Is called after every token, of the prompt too, once `state.step` has counted it.
  void advance(SequenceState& state, Token token) const;

 private:
  double scheduled_tau(std::uint64_t step) const;

  template <class Symbols>
  bool follow_markers(SequenceState& state, typename Symbols::value_type symbol) const;

  Targets targets_;
  std::shared_ptr<const Controller> controller_;
  std::vector<std::string> vocabulary_;  ///< Empty unless some marker is a text.
};

}  // namespace tauloop::internal
