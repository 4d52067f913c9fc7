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
}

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

  /// The numbers that tell it from another of its name. A saved state is refused where they differ.
  virtual std::vector<double> settings() const { return {}; }

  /// Throws InputError if it cannot run on a vocabulary of this size.
  virtual void check(int /*vocab_size*/) const {}

  /// For the built-in ones: describes it to the CUDA back end, which refuses one that says nothing.
  virtual void lower(internal::Lowering& /*lowering*/) const {}
};

}  // namespace tauloop
