#pragma once

#include <tauloop/core/logits.hpp>

#include <limits>
#include <span>

namespace tauloop {

/// One token of a sequence, as a Memory or a controller is told of it.
struct SeenToken {
  Token token = no_token;
  bool in_prompt = false;  ///< If not, it was generated: accepted at a step.
  bool forced = false;     ///< It was generated, and was the only token that the step allowed.
  /// Its surprise in the controller's `feedback` distribution. NaN for the prompt, without a
  /// controller, or where it is not known, as in a state that an earlier release saved.
  double feedback_bits = std::numeric_limits<double>::quiet_NaN();
  /// It is in the prompt, but is a part of the reply that was written earlier.
  bool in_prefill = false;

  // The sampler's own notes, for a band or `tau: auto`.
  bool sure = false;      ///< The model was sure of its top token at this step.
  double plain_bits = 0;  ///< The step's mean surprise without the controller.
};

/// What a stage or a controller remembers of one sequence.
///
/// It must follow from the tokens that it is given, and from nothing else. The sampler keeps those
/// tokens, and makes a memory again by giving them to a new one. That is how it survives a fork, a
/// rollback, saving and loading, with no code of its own for any of them.
class Memory {
 public:
  virtual ~Memory() = default;

  /// Is given every token once, in order, before the next step is prepared.
  virtual void add(const SeenToken& token) = 0;

  /// May undo the last `add`, which was of this token, and return true. Otherwise a rollback takes
  /// time in proportion to the whole sequence.
  virtual bool take_back(const SeenToken& /*token*/) { return false; }

  /// A rewind has taken these tokens out at this place. They are never given to `add`, or have been
  /// taken back.
  virtual void add_discarded(std::span<const Token> /*tokens*/) {}

  /// Whether `add` reads nothing but the token's id. A step then works out no more of it.
  virtual bool needs_only_ids() const { return false; }
};

}  // namespace tauloop
