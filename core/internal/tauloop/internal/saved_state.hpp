#pragma once

#include <tauloop/core/memory.hpp>
#include <tauloop/core/pipeline.hpp>
#include <tauloop/core/state.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tauloop::internal {

struct SavedState {
  SequenceState state;
  std::vector<SeenToken> tokens = {};  ///< All of them, or none if nothing reads them.
};

/// Describes the pipeline that a state belongs to. Loading it for any other is refused.
struct SavedFor {
  std::uint64_t digest;
  int vocab_size;
  bool has_tokens;
  bool has_details;  ///< More of each token is needed than its id.
  int targets;       ///< 0 unless tau moves; then one for each section, and one for the other text.
};

/// A hash of the names and settings of the pipeline's parts, and of the vocabulary's size.
std::uint64_t digest_of(const Pipeline& pipeline, int vocab_size);

/// Whether a state that came from outside is safe to go on from. `targets` is as in SavedFor.
bool is_valid(const SequenceState& state, int targets);

std::vector<std::byte> save_state(const SavedState& saved, const SavedFor& owner);

/// Throws InputError for bytes that are damaged, of a later format, or of another pipeline.
SavedState load_state(std::span<const std::byte> bytes, const SavedFor& owner);

}  // namespace tauloop::internal
