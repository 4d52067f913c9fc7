#include <tauloop/internal/sequence.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/moving_target.hpp>

#include <algorithm>
#include <climits>
#include <utility>

namespace tauloop::internal {
namespace {

const Component* component_at(const Pipeline& pipeline, std::size_t place) {
  if (place < pipeline.stages().size()) return pipeline.stages()[place].get();
  return pipeline.controller();
}

std::unique_ptr<Memory> memory_at(const Pipeline& pipeline, std::size_t place) {
  const Component* component = component_at(pipeline, place);
  return component != nullptr ? component->make_memory() : nullptr;
}

std::uint64_t checked_digest(const Pipeline& pipeline, int vocab_size) {
  require_range("vocab_size", vocab_size, 1, max_vocab_size);
  pipeline.check(vocab_size);
  return digest_of(pipeline, vocab_size);
}

}  // namespace

Sequence::Sequence(Pipeline pipeline, int vocab_size, Seed seed)
    : pipeline_(std::move(pipeline)),
      vocab_size_(vocab_size),
      digest_(checked_digest(pipeline_, vocab_size)),
      memories_(pipeline_.stages().size() + 1) {
  for (std::size_t place = 0; place < memories_.size(); ++place) {
    const Memory* made = memory(place);
    if (made == nullptr || made->needs_only_ids()) continue;
    keeps_details_ = true;
    keeps_feedback_ = place == pipeline_.stages().size();
  }
  reset(seed);
}

const Memory* Sequence::memory(std::size_t place) {
  LazyMemory& lazy = memories_[place];
  if (!lazy.made) lazy.memory = memory_at(pipeline_, place);
  lazy.made = true;
  if (!lazy.memory) return nullptr;
  try {
    for (; lazy.tokens_added < entries_.size(); ++lazy.tokens_added)
      lazy.memory->add(entries_[lazy.tokens_added].seen);
  } catch (...) {
    lazy = {};  // It may have been left half changed.
    throw;
  }
  return lazy.memory.get();
}

void Sequence::record(SeenToken token) {
  if (!pipeline_.reads_history()) return;
  if (!keeps_details_) token.forced = false;
  if (!keeps_feedback_) token.feedback_bits = SeenToken{}.feedback_bits;
  const std::uint64_t before = entries_.empty() ? digest_ : entries_.back().fingerprint;
  const std::uint64_t mixed =
      (before ^ static_cast<std::uint64_t>(token.token)) * 0x9E3779B97F4A7C15;
  entries_.push_back({token, mixed ^ mixed >> 29});
  tokens_.push_back(token.token);
}

/// The length stops at its type's limit, which only a sequence that keeps no tokens can reach.
void Sequence::grow_by(std::size_t tokens) {
  state_.length = static_cast<std::int32_t>(
      std::min<std::size_t>(static_cast<std::size_t>(state_.length) + tokens, INT_MAX));
  state_.fingerprint = fingerprint_at(state_.length);
}

void Sequence::add_prompt(std::span<const Token> tokens) {
  for (const Token token : tokens) require_range("a prompt's token", token, 0, vocab_size_ - 1);
  const MovingTarget* moving = pipeline_.moving_target();
  for (const Token token : tokens) {
    record({.token = token, .in_prompt = true});
    if (moving != nullptr) moving->law().advance(*pipeline_.controller(), state_, token);
  }
  grow_by(tokens.size());
}

void Sequence::accept(const SeenToken& token) {
  const MovingTarget* moving = pipeline_.moving_target();
  if (moving != nullptr && state_.target.is_measuring()) {
    measure_tau(*pipeline_.controller(), state_, token);
  } else if (const Controller* controller = pipeline_.controller()) {
    ControlState control = state_.control;
    controller->observe(control, token);
    state_.control = control;
  }
  record(token);
  ++state_.step;
  grow_by(1);
  if (moving != nullptr) moving->law().advance(*pipeline_.controller(), state_, token.token);
}

void Sequence::follow(const SeenToken& token, const SequenceState& after) {
  if (std::ssize(entries_) + 1 == after.length) record(token);
  if (after.length > state_.length) state_ = with_fingerprint(after);
}

void Sequence::catch_up(std::span<const SeenToken> missed) {
  for (const SeenToken& token : missed) record(token);
}

/// 0 if the tokens up to there are not known.
std::uint64_t Sequence::fingerprint_at(std::int32_t length) const {
  if (!pipeline_.reads_history() || length == 0) return digest_;
  return length <= std::ssize(entries_) ? entries_[static_cast<std::size_t>(length - 1)].fingerprint
                                        : 0;
}

SequenceState Sequence::with_fingerprint(SequenceState state) const {
  state.fingerprint = fingerprint_at(state.length);
  return state;
}

/// The length just before the last `steps` generated tokens; negative if there are not that many.
std::int64_t Sequence::length_before(std::uint64_t steps) const {
  if (std::ssize(entries_) != state_.length)
    return state_.length - static_cast<std::int64_t>(std::min<std::uint64_t>(steps, UINT_MAX));
  std::size_t length = entries_.size();
  for (; steps > 0 && length > 0; --length) steps -= entries_[length - 1].seen.in_prompt ? 0 : 1;
  return steps == 0 ? static_cast<std::int64_t>(length) : -1;
}

void Sequence::roll_back(const SequenceState& earlier) {
  // A state that was made by hand, or unpickled from format 1, has only its step to go by.
  const bool has_fingerprint = earlier.fingerprint != 0;
  const std::int64_t length =
      has_fingerprint ? earlier.length : length_before(state_.step - earlier.step);
  if (earlier.step > state_.step || length < 0 || length > state_.length ||
      !is_valid(earlier, saved_for().targets) ||
      (has_fingerprint && earlier.fingerprint != fingerprint_at(earlier.length))) {
    throw InputError(
        "roll_back: that is not an earlier state of this sequence; it is a later one, or belongs "
        "to another config or other tokens");
  }
  truncate(static_cast<std::size_t>(length));
  state_ = earlier;
  state_.length = static_cast<std::int32_t>(length);
  state_.fingerprint = fingerprint_at(state_.length);
}

void Sequence::truncate(std::size_t length) {
  length = std::min(length, entries_.size());
  for (LazyMemory& kept : memories_) {
    if (kept.tokens_added <= length) continue;
    // A memory that cannot undo all the tokens is dropped, and built again when it is next needed.
    // That is also the quicker way when more than half of them go.
    LazyMemory lazy = std::exchange(kept, {});
    if (2 * length < lazy.tokens_added) continue;
    while (lazy.tokens_added > length &&
           lazy.memory->take_back(entries_[lazy.tokens_added - 1].seen))
      --lazy.tokens_added;
    if (lazy.tokens_added == length) kept = std::move(lazy);
  }
  entries_.resize(length);
  tokens_.resize(length);
}

void Sequence::reset(Seed seed) {
  truncate(0);
  state_ = with_fingerprint(pipeline_.start(seed));
}

SavedFor Sequence::saved_for() const {
  const MovingTarget* moving = pipeline_.moving_target();
  return {pipeline_,
          digest_,
          vocab_size_,
          keeps_details_,
          keeps_feedback_,
          moving != nullptr ? 1 + static_cast<int>(moving->targets().sections.size()) : 0};
}

std::vector<std::byte> Sequence::save(const SequenceState& at) const {
  SavedState saved{at};
  if (pipeline_.reads_history()) {
    if (std::ssize(entries_) < at.length)
      throw InputError(
          "BatchSampler: a step was never fetched, so the request's history is not known");
    for (const Entry& entry : std::span(entries_).first(static_cast<std::size_t>(at.length)))
      saved.tokens.push_back(entry.seen);
  }
  return save_state(saved, saved_for());
}

void Sequence::load(std::span<const std::byte> bytes) {
  const SavedState saved = load_state(bytes, saved_for());
  // Adapters load a state that differs from the present one in its last few tokens, if at all. What
  // the memories know of the others is kept.
  const auto is_same = [&](const Entry& entry, const SeenToken& token) {
    const SeenToken& ours = entry.seen;
    return ours.token == token.token && ours.in_prompt == token.in_prompt &&
           ours.forced == token.forced &&
           (!keeps_feedback_ || token.in_prompt || ours.feedback_bits == token.feedback_bits);
  };
  const auto [ours, theirs] = std::mismatch(entries_.begin(), entries_.end(), saved.tokens.begin(),
                                            saved.tokens.end(), is_same);
  truncate(static_cast<std::size_t>(ours - entries_.begin()));
  std::for_each(theirs, saved.tokens.end(), [this](const SeenToken& token) { record(token); });
  state_ = with_fingerprint(saved.state);
}

}  // namespace tauloop::internal
