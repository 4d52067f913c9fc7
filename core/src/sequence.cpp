#include <tauloop/internal/sequence.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/moving_target.hpp>

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <numeric>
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

std::uint64_t fingerprint_after(std::uint64_t before, Token token) {
  const std::uint64_t mixed = (before ^ static_cast<std::uint64_t>(token)) * 0x9E3779B97F4A7C15;
  return mixed ^ mixed >> 29;
}

}  // namespace

Sequence::Sequence(Pipeline pipeline, int vocab_size, Seed seed)
    : pipeline_(std::move(pipeline)),
      vocab_size_(vocab_size),
      digest_(checked_digest(pipeline_, vocab_size)),
      keeps_feedback_(pipeline_.reads_history() && pipeline_.controller() != nullptr),
      memories_(pipeline_.stages().size() + 1) {
  reset(seed);
}

const Memory* Sequence::memory(std::size_t place) {
  LazyMemory& lazy = memories_[place];
  if (!lazy.made) lazy.memory = memory_at(pipeline_, place);
  lazy.made = true;
  if (!lazy.memory) return nullptr;
  try {
    const auto add_up_to = [&](std::size_t length) {
      for (; lazy.tokens_added < length; ++lazy.tokens_added)
        lazy.memory->add(entries_[lazy.tokens_added].seen);
    };
    for (; lazy.discards_added < discards_.size(); ++lazy.discards_added) {
      const Discard& discard = discards_[lazy.discards_added];
      add_up_to(static_cast<std::size_t>(discard.place));
      lazy.memory->add_discarded(discard.tokens);
    }
    add_up_to(entries_.size());
  } catch (...) {
    lazy = {};  // It may have been left half changed.
    throw;
  }
  return lazy.memory.get();
}

void Sequence::record(SeenToken token) {
  if (!pipeline_.reads_history()) return trail_.add(token.token);
  if (!keeps_feedback_) {
    token = {.token = token.token,
             .in_prompt = token.in_prompt,
             .forced = token.forced,
             .in_prefill = token.in_prefill};
  }
  const std::uint64_t before = entries_.empty() ? digest_ : entries_.back().fingerprint;
  entries_.push_back({token, fingerprint_after(before, token.token)});
  tokens_.push_back(token.token);
}

/// The length stops at its type's limit, which only a sequence that keeps no tokens can reach.
void Sequence::grow_by(std::size_t tokens) {
  state_.length = static_cast<std::int32_t>(
      std::min<std::size_t>(static_cast<std::size_t>(state_.length) + tokens, INT_MAX));
  state_.fingerprint = fingerprint_at(state_.length);
}

/// Moves all of the state but its length and its fingerprint.
void Sequence::move_past(SequenceState& state, const SeenToken& token) const {
  const MovingTarget* moving = Inside::targets_of(pipeline_);
  const Controller* controller = pipeline_.controller();
  const TargetLaw law = moving != nullptr ? moving->law() : TargetLaw{};
  const ControlState before = state.control;
  try {
    internal::move_past(controller, moving != nullptr ? &law : nullptr, state, token);
  } catch (...) {
    state.control = before;  // A user's controller has thrown, and nothing else has moved yet.
    throw;
  }
}

void Sequence::add_prompt(std::span<const Token> tokens, bool is_prefill) {
  for (const Token token : tokens) require_range("a prompt's token", token, 0, vocab_size_ - 1);
  for (const Token token : tokens) {
    const SeenToken seen{.token = token, .in_prompt = true, .in_prefill = is_prefill};
    record(seen);
    move_past(state_, seen);
  }
  grow_by(tokens.size());
}

void Sequence::accept(const SeenToken& token) {
  move_past(state_, token);
  record(token);
  grow_by(1);
}

void Sequence::follow(const SeenToken& token, const SequenceState& after) {
  const std::int64_t known = pipeline_.reads_history() ? std::ssize(entries_) : trail_.length();
  if (known + 1 == after.length) record(token);
  if (after.length <= state_.length) return;
  trail_.go_to(after.length);
  state_ = with_fingerprint(after);
}

void Sequence::catch_up(std::span<const SeenToken> missed) {
  for (const SeenToken& token : missed) record(token);
}

std::size_t Sequence::discards_up_to(std::int64_t length) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(discards_, length, {}, &Discard::place) -
                                  discards_.begin());
}

/// 0 if the tokens up to there are not known. The states before and after a rewind to one place
/// differ in the number of discards.
std::uint64_t Sequence::fingerprint_at(std::int32_t length, std::size_t discards) const {
  if (length == 0) return digest_ + discards;
  if (!pipeline_.reads_history()) return digest_ ^ std::uint64_t{trail_.at(length)} << 32;
  if (length > std::ssize(entries_)) return 0;
  return entries_[static_cast<std::size_t>(length - 1)].fingerprint + discards;
}

std::uint32_t Sequence::trail_in(const SequenceState& state) const {
  return state.fingerprint != 0 ? static_cast<std::uint32_t>((state.fingerprint ^ digest_) >> 32)
                                : Trail::unknown;
}

/// Where either side's tokens are not known, a state has to have the same seed.
bool Sequence::has_fingerprint_of(const SequenceState& earlier, std::size_t discards) const {
  if (earlier.fingerprint == fingerprint_at(earlier.length, discards) &&
      (pipeline_.reads_history() || earlier.length == 0 || trail_in(earlier) != Trail::unknown))
    return true;
  const bool is_of_this_config = static_cast<std::uint32_t>(earlier.fingerprint ^ digest_) == 0;
  return !pipeline_.reads_history() && is_of_this_config &&
         (trail_in(earlier) == Trail::unknown || trail_.at(earlier.length) == Trail::unknown) &&
         earlier.seed.value == state_.seed.value;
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

/// A state that 0.1.0 pickled has the fingerprint of what its preset was then.
SequenceState Sequence::retuned(SequenceState state) const {
  const Origin* origin = Inside::origin_of(pipeline_);
  const Pipeline* then = origin != nullptr ? origin->earlier.get() : nullptr;
  if (then == nullptr || state.length < 0 || state.length > std::ssize(tokens_) ||
      state.fingerprint == fingerprint_at(state.length))
    return state;
  if (state.fingerprint != std::accumulate(tokens_.begin(), tokens_.begin() + state.length,
                                           digest_of(*then, vocab_size_), fingerprint_after))
    return state;
  if (then->controller()->name() != pipeline_.controller()->name()) {
    const SequenceState start = pipeline_.start(state.seed);
    state.control = start.control;
    state.target = start.target;
  }
  return with_fingerprint(state);
}

void Sequence::roll_back(const SequenceState& given) {
  const SequenceState earlier = retuned(given);
  // A state that was made by hand, or unpickled from format 1, has only its step to go by.
  const bool has_fingerprint = earlier.fingerprint != 0;
  const std::int64_t length =
      has_fingerprint ? earlier.length : length_before(state_.step - earlier.step);
  std::size_t discards = discards_up_to(length);
  while (has_fingerprint && length >= 0 && discards > discards_up_to(length - 1) &&
         earlier.fingerprint != fingerprint_at(earlier.length, discards))
    --discards;
  if (earlier.step > state_.step || length < 0 || length > state_.length ||
      !is_valid(earlier, saved_for().targets) ||
      (has_fingerprint && !has_fingerprint_of(earlier, discards))) {
    throw InputError(
        "roll_back: that is not an earlier state of this sequence; it is a later one, or belongs "
        "to another config or other tokens");
  }
  truncate(static_cast<std::size_t>(length), discards);
  while (!tau_changes_.empty() && tau_changes_.back().place >= length &&
         (tau_changes_.back().place > length || tau_changes_.back().tau != earlier.control.tau))
    tau_changes_.pop_back();
  trail_.go_to(length, trail_in(earlier));
  SequenceState placed = earlier;
  placed.length = static_cast<std::int32_t>(length);
  go_back_to(placed);
}

void Sequence::go_back_to(const SequenceState& earlier) {
  state_ = with_fingerprint(earlier);
  if (checkpoint_ && checkpoint_->length > state_.length) checkpoint_ = state_;
}

void Sequence::set_tau(SequenceState& state, double tau, Mu mu) const {
  const Controller* controller = pipeline_.controller();
  if (controller == nullptr || !controller->has_tau())
    throw InputError("tau cannot be set: no controller here has one");
  internal::set_tau(*controller, pipeline_.has_targets(), state,
                    require_range("tau", tau, 0, DBL_MAX), mu);
}

void Sequence::note(TauChange change) {
  if (keeps_feedback_) tau_changes_.push_back(change);
}

void Sequence::postpone_tau_changes(std::size_t count, std::int32_t length) {
  for (TauChange& change : std::span(tau_changes_).last(std::min(count, tau_changes_.size())))
    change.place = length;
}

/// Runs the controller over the tokens again, which spares keeping its state for each of them.
/// Changes of tau that came later are made at the end.
SequenceState Sequence::state_at(std::int32_t length) const {
  SequenceState state = checkpoint_.value_or(pipeline_.start(state_.seed));
  state.seed = state_.seed;
  if (state.length > length) {
    // The mu of that place was never stored, and the checkpoint's may have been wound up by the
    // loop.
    state.length = length;
    if (pipeline_.controller() != nullptr && pipeline_.controller()->has_tau() &&
        !state.target.is_measuring())
      state.control = pipeline_.controller()->start_at(state.control.tau);
  }
  const auto is_generated = [](const Entry& entry) { return !entry.seen.in_prompt; };
  state.step = state_.step - static_cast<std::uint64_t>(std::count_if(
                                 entries_.begin() + state.length, entries_.end(), is_generated));
  const auto move_to = [&](std::int32_t place) {
    for (; state.length < std::min(place, length); ++state.length)
      move_past(state, entries_[static_cast<std::size_t>(state.length)].seen);
  };
  for (const TauChange& change : tau_changes_) {
    if (change.place < state.length) continue;
    move_to(change.place);
    set_tau(state, change.tau, change.mu);
  }
  move_to(length);
  return state;
}

/// How many tokens before this length were generated since the last prompt.
std::int32_t Sequence::reply_length_at(std::int32_t length) const {
  std::int32_t start = length;
  while (start > 0 && !is_in_prompt(static_cast<std::size_t>(start - 1))) --start;
  return length - start;
}

void Sequence::rewind(std::int32_t from, std::int32_t count) {
  if (!pipeline_.reads_history()) throw InputError("rewind: the config has no loop guard");
  if (std::ssize(entries_) != state_.length)
    throw InputError("rewind: a step was never fetched, so the request's history is not known");
  require_range("rewind: the number of tokens", count, 1, reply_length_at(from));

  const std::int32_t length = from - count;
  const SequenceState earlier = state_at(length);
  // Loops that were taken out later in the text are still remembered, from this place on.
  const auto kept = static_cast<std::ptrdiff_t>(discards_up_to(length));
  std::vector<Discard> later(discards_.begin() + kept, discards_.end());
  later.push_back({length, {tokens_.begin() + length, tokens_.begin() + from}});
  truncate(static_cast<std::size_t>(length), static_cast<std::size_t>(kept));
  for (TauChange& change : tau_changes_) change.place = std::min(change.place, length);
  go_back_to(earlier);
  for (Discard& each : later) add_discarded(std::move(each.tokens));
}

void Sequence::add_discarded(std::vector<Token> tokens) {
  if (pipeline_.reads_history()) discards_.push_back({state_.length, std::move(tokens)});
  state_ = with_fingerprint(state_);
}

void Sequence::truncate(std::size_t length, std::size_t discards) {
  length = std::min(length, entries_.size());
  for (LazyMemory& kept : memories_) {
    if (kept.discards_added > discards) kept = {};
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
  discards_.resize(discards);
}

void Sequence::reset(Seed seed) {
  truncate(0, 0);
  tau_changes_.clear();
  checkpoint_.reset();
  if (!pipeline_.reads_history()) trail_.restart();
  state_ = with_fingerprint(pipeline_.start(seed));
}

SavedFor Sequence::saved_for() const {
  const MovingTarget* moving = Inside::targets_of(pipeline_);
  return {pipeline_, digest_, vocab_size_,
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
    saved.discards = discards_;
    saved.tau_changes = tau_changes_;
    saved.checkpoint = checkpoint_;
  } else {
    saved.trail = trail_.at(at.length);
  }
  return save_state(saved, saved_for());
}

void Sequence::load(std::span<const std::byte> bytes) {
  SavedState saved = load_state(bytes, saved_for());
  // Adapters load a state that differs from the present one in its last few tokens, if at all. What
  // the memories know of the others is kept.
  const auto is_same = [&](const Entry& entry, const SeenToken& token) {
    const SeenToken& ours = entry.seen;
    return ours.token == token.token && ours.in_prompt == token.in_prompt &&
           ours.forced == token.forced && ours.in_prefill == token.in_prefill &&
           (!keeps_feedback_ || (std::bit_cast<std::uint64_t>(ours.feedback_bits) ==
                                     std::bit_cast<std::uint64_t>(token.feedback_bits) &&
                                 ours.sure == token.sure && ours.plain_bits == token.plain_bits));
  };
  const auto ours = std::ranges::mismatch(entries_, saved.tokens, is_same).in1;
  // A memory that has passed the place of a discard cannot be given that one any more.
  const std::ptrdiff_t same = discards_ == saved.discards ? ours - entries_.begin() : 0;
  truncate(static_cast<std::size_t>(same), same > 0 ? discards_up_to(same) : 0);
  std::for_each(saved.tokens.begin() + same, saved.tokens.end(),
                [this](const SeenToken& token) { record(token); });
  if (pipeline_.reads_history()) discards_ = std::move(saved.discards);
  if (keeps_feedback_) {
    tau_changes_ = std::move(saved.tau_changes);
    checkpoint_ = saved.checkpoint;
  }
  // If the saved sequence has the same tokens as this one, the earlier hashes still hold.
  if (saved.trail == Trail::unknown || saved.trail != trail_.at(saved.state.length))
    trail_.start_at(saved.state.length, saved.trail);
  trail_.go_to(saved.state.length);
  state_ = with_fingerprint(saved.state);
}

}  // namespace tauloop::internal
