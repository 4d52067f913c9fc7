#pragma once

#include <tauloop/core/cut.hpp>
#include <tauloop/core/logits.hpp>
#include <tauloop/core/memory.hpp>
#include <tauloop/core/numerics.hpp>

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace tauloop {

namespace internal {
/// Marks a call that is for the built-in stages alone.
struct BuiltIn {};
}  // namespace internal

struct Candidate {
  Token token;
  float logit;  ///< Before any temperature.
};

/// Turns a distribution's logits into surprises, in bits, and back.
struct Softmax {
  float top_logit;
  double temperature;
  double top_surprise;

  TAULOOP_PORTABLE double surprise(float logit) const {
    return numerics::gap_of(logit, top_logit, temperature) + top_surprise;
  }
  double logit_at(double bits) const {
    return top_logit - (bits - top_surprise) * numerics::ln_2 * temperature;
  }
};

/// One step's row, as a stage or a controller sees it.
///
/// The *survivors* are the tokens that every stage so far has kept. The *measured* distribution is
/// what a cut refers to: the uncut row under Compose::intersection, the renormalised survivors
/// under Compose::sequential, at the temperature so far. Statistics are computed when asked for.
/// A returned span of candidates is valid until the next call that returns or takes one.
class Candidates {
 public:
  virtual int vocab_size() const = 0;

  /// The product of the temperatures applied so far.
  virtual double temperature() const = 0;

  /// The prompt and the accepted tokens; empty unless some stage or the controller has a memory, or
  /// says that it `reads_history`.
  virtual std::span<const Token> history() const = 0;

  /// How many tokens have been generated, and how many are prompt. With one prompt, the generated
  /// text begins at `history()[prompt_length()]`.
  virtual std::uint64_t step() const { return 0; }
  virtual std::size_t prompt_length() const { return history().size(); }

  /// What the calling stage or controller remembers, up to date; null if it made no `Kind`.
  template <class Kind>
  const Kind* memory() {
    return dynamic_cast<const Kind*>(any_memory());
  }

  /// A number in [0, 1) from the sequence's stream, apart from the draw. Each stage has its own for
  /// a step, however often it asks.
  virtual double random() const = 0;

  /// Uninitialised working memory, which is valid until the next call of `scratch`.
  virtual std::span<std::int32_t> scratch(std::size_t size) = 0;

  /// The surprise of the first token of the measured distribution.
  virtual double top_surprise_bits() = 0;

  /// The first `count` tokens of the measured distribution, or as many as there are, in order.
  virtual std::span<const Candidate> top(int count) = 0;

  /// A copy of the survivors whose logit is at least `lowest`, and of the first one, by index.
  virtual std::span<Candidate> survivors(double lowest = -DBL_MAX) = 0;

  /// The number of survivors, and the softmax and entropy of their renormalised distribution.
  virtual int survivor_count() = 0;
  virtual Softmax survivor_softmax() = 0;
  virtual double survivor_entropy_bits() = 0;

  /// A survivor's logit; -inf for any other token.
  virtual float logit(Token token) const = 0;

  /// Divides the logits by `temperature`. 0 keeps the first survivor alone.
  virtual void apply_temperature(double temperature) = 0;

  /// Drops the survivors beyond the cut, but never the first.
  virtual void cut(Cut cut) = 0;

  /// Each drops survivors by their ids. If that would leave none, the first stays.
  virtual void keep_only(std::span<const Candidate> kept) = 0;
  virtual void drop(std::span<const Candidate> dropped) = 0;

  /// Changes a survivor's logit, and -inf bans it; other tokens stay out. The survivors become the
  /// measured distribution under either composition.
  virtual void set_logit(Token token, float logit) = 0;

  /// For a controller: `rewrite` is given the survivors' probabilities, and puts a finite logit, at
  /// temperature 1, in the place of each.
  virtual void reshape(const std::function<void(std::span<float>)>& rewrite) = 0;

  /// Marks this step as `looping` and, with `stop`, as the one that should end the sequence.
  virtual void report_loop(bool /*stop*/) {}

  /// Marks this step as `suspected`.
  virtual void report_suspicion() {}

  /// Sets this step's `held` and `rewind`.
  virtual void report_rewind(std::int32_t /*held*/, std::int32_t /*rewind*/) {}

  /// Just after `set_logit` has changed a survivor: the whole row, to change more of it without a
  /// call for each. -inf must stay, and all else stay finite. It may be empty.
  virtual std::span<float> edited_row(internal::BuiltIn /*caller*/) { return {}; }

  /// Like `reshape`, but `rewrite` must itself multiply each value by a factor to get the
  /// probability. That spares a pass over the row.
  virtual void reshape_unscaled(internal::BuiltIn /*caller*/,
                                const std::function<void(std::span<float>, float)>& rewrite) {
    reshape([&](std::span<float> probabilities) { rewrite(probabilities, 1); });
  }

 protected:
  virtual const Memory* any_memory() { return nullptr; }

  ~Candidates() = default;
};

}  // namespace tauloop
