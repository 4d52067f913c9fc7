#include <tauloop/core/sampler.hpp>

#include "evaluator.hpp"

#include <tauloop/internal/philox.hpp>
#include <tauloop/internal/saved_state.hpp>

#include <algorithm>
#include <climits>
#include <utility>

namespace tauloop {

Sampler::Sampler(Pipeline pipeline, int vocab_size, Seed seed)
    : pipeline_(std::move(pipeline)),
      vocab_size_(vocab_size),
      state_(pipeline_.start(seed)),
      evaluator_(std::make_unique<internal::Evaluator>(vocab_size)) {
  pipeline_.check(vocab_size);
}

Sampler::Sampler(const Sampler& other) : Sampler(other.pipeline_, other.vocab_size_, Seed{}) {
  state_ = other.state_;
  history_ = other.history_;
  length_ = other.length_;
}

Sampler::Sampler(Sampler&& other) noexcept = default;
Sampler& Sampler::operator=(const Sampler& other) { return *this = Sampler(other); }
Sampler& Sampler::operator=(Sampler&& other) noexcept = default;
Sampler::~Sampler() = default;

Step Sampler::sample(Logits logits, Mask mask) {
  prepare(logits, mask);
  return commit(draw(), true);
}

Token Sampler::sample_token(Logits logits, Mask mask) {
  prepare(logits, mask);
  return commit(draw(), false).token;
}

void Sampler::prepare(Logits logits, Mask mask) {
  prepared_ = false;
  evaluator_->prepare(pipeline_, state_, history_, logits, mask);
  prepared_ = true;
}

internal::Evaluator& Sampler::prepared() {
  if (!prepared_) throw InputError("Sampler: no step is prepared; call prepare first");
  return *evaluator_;
}

Token Sampler::draw() { return draw(internal::random_bits(state_.seed, state_.step)); }

Token Sampler::draw(std::uint64_t random_bits) { return prepared().draw(random_bits); }

void Sampler::probabilities(std::span<double> out) { prepared().probabilities(out); }

double Sampler::entropy_bits() { return prepared().survivor_entropy_bits(); }

std::span<Logprob> Sampler::top_logprobs(Distribution distribution, std::span<Logprob> out) {
  return out.first(prepared().top_logprobs(distribution, out));
}

Step Sampler::accept(Token token) { return commit(token, true); }

Step Sampler::commit(Token token, bool statistics) {
  const Step step = prepared().accept(token, statistics, state_);
  if (pipeline_.reads_history()) history_.push_back(token);
  length_ = std::min(length_, INT_MAX - 1) + 1;
  prepared_ = false;
  return step;
}

void Sampler::add_prompt(std::span<const Token> tokens) {
  for (const Token token : tokens) require_range("a prompt's token", token, 0, vocab_size_ - 1);
  if (pipeline_.reads_history()) history_.insert(history_.end(), tokens.begin(), tokens.end());
  length_ += static_cast<std::int32_t>(tokens.size());
  prepared_ = false;
}

void Sampler::reset(Seed seed) {
  state_ = pipeline_.start(seed);
  history_.clear();
  length_ = 0;
  prepared_ = false;
}

void Sampler::roll_back(const SequenceState& earlier) {
  if (earlier.step > state_.step ||
      state_.step - earlier.step > static_cast<std::uint64_t>(length_)) {
    throw InputError("roll_back: that is not an earlier state of this sequence");
  }
  length_ -= static_cast<std::int32_t>(state_.step - earlier.step);
  if (pipeline_.reads_history()) history_.resize(static_cast<std::size_t>(length_));
  state_ = earlier;
  prepared_ = false;
}

Sampler Sampler::fork(std::uint64_t stream) const {
  Sampler copy = *this;
  copy.state_.seed.stream = stream;
  return copy;
}

void Sampler::set_tau(double tau) { state_.control.retarget(pipeline_.checked_tau(tau)); }

std::vector<std::byte> Sampler::save() const {
  return internal::save_state({state_, length_, history_}, pipeline_, vocab_size_);
}

void Sampler::load(std::span<const std::byte> bytes) {
  internal::SavedState saved = internal::load_state(bytes, pipeline_, vocab_size_);
  state_ = saved.state;
  length_ = saved.length;
  history_ = std::move(saved.history);
  prepared_ = false;
}

std::vector<Step> Sampler::verify(std::span<const Token> draft, std::span<const Logits> rows,
                                  std::span<const Mask> masks) {
  if (rows.size() != draft.size() + 1 || (!masks.empty() && masks.size() != rows.size())) {
    throw InputError(
        "verify: there must be one more row than draft tokens, and a mask for each row or for "
        "none");
  }
  const SequenceState before = state_;
  std::vector<Step> steps;
  try {
    for (std::size_t i = 0; i < rows.size() && (i == 0 || steps.back().token == draft[i - 1]);
         ++i) {
      steps.push_back(sample(rows[i], masks.empty() ? Mask() : masks[i]));
    }
  } catch (...) {
    roll_back(before);
    throw;
  }
  return steps;
}

}  // namespace tauloop
