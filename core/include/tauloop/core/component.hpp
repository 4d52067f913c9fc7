#pragma once

#include <tauloop/core/memory.hpp>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

namespace internal {
class Lowering;
struct Parameter;
}  // namespace internal

/// The bytes of each token, by id.
using Vocabulary = std::span<const std::string>;

/// What stages and controllers have in common. Both are immutable: many sequences and threads call
/// one at once.
class Component {
 public:
  virtual ~Component() = default;

  /// A stage's key in a config, or a controller's `type`.
  virtual std::string_view name() const = 0;

  /// Sequences keep their tokens, for Candidates::history, only if something asks for them.
  virtual bool reads_history() const { return false; }

  /// A memory for a new sequence, which `apply` then finds in Candidates::memory; or null for none.
  /// It may refer to this object, which outlives it.
  virtual std::unique_ptr<Memory> make_memory() const { return nullptr; }

  /// The numbers that distinguish it from another of its name. A saved state records a hash of
  /// them, and cannot be loaded where they differ.
  virtual std::vector<double> settings() const { return settings_; }

  /// Whether it names a token by its text, and so cannot run until `with_vocabulary` is called.
  virtual bool needs_vocabulary() const;

  /// Whether it makes use of the tokens' text, even if it can run without.
  virtual bool uses_vocabulary() const { return needs_vocabulary(); }

  /// Throws InputError if it cannot run on a vocabulary of this size.
  virtual void check(int /*vocab_size*/) const {}

  /// For the built-in ones: describes it to the CUDA back end, which refuses one that says nothing.
  virtual void lower(internal::Lowering& /*lowering*/) const {}

 protected:
  /// For the built-in ones: checks a constructor's argument, and adds it to `settings`. Saved
  /// states depend on the order of these calls, so it must never change.
  double keep_setting(const internal::Parameter& parameter, double value);

  /// The same for a value that has no range.
  void keep_unchecked_setting(double value) { settings_.push_back(value); }

 private:
  std::vector<double> settings_;
};

}  // namespace tauloop
