#include <tauloop/experiments/batch_generation.hpp>

#include <tauloop/core/batch_sampler.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace tauloop {
namespace {

constexpr double gib = 1 << 30;

/// The program, the tokenizer, a full context's activations and the list of runs.
constexpr double working_bytes = 256 << 20;

std::size_t bytes_for(const ModelInfo& model, std::size_t length) {
  return length * (model.cache_bytes_per_token + sizeof(Step)) +
         static_cast<std::size_t>(model.vocab_size) * sizeof(float);
}

/// The bytes that sequences may take, if the longest has `length` tokens.
std::size_t room_for_sequences(const ModelInfo& model, const BatchLimits& limits,
                               std::size_t length) {
  // One sequence's worth is set aside for the prompt that the others are copied from.
  const auto one = static_cast<double>(bytes_for(model, length));
  const double fixed = static_cast<double>(model.weight_bytes) + working_bytes + one;
  if (fixed + one > limits.memory_gib * gib) {
    throw InputError(fmt::format("memory_gib is {}, but {} needs at least {:.2f} for these runs",
                                 limits.memory_gib, model.name, (fixed + one) / gib + 0.005));
  }
  return static_cast<std::size_t>(limits.memory_gib * gib - fixed);
}

class Batch {
 public:
  Batch(LanguageModel& model, const BatchLimits& limits, std::size_t room)
      : model_(model),
        info_(model.info()),
        vocab_size_(static_cast<std::size_t>(info_.vocab_size)),
        end_of_text_(limits.end_of_text),
        room_(room),
        sampler_({.vocab_size = info_.vocab_size,
                  .slots = limits.batch_size,
                  .threads = limits.threads}),
        free_slots_(static_cast<std::size_t>(limits.batch_size)),
        prompt_logits_(vocab_size_) {
    std::iota(free_slots_.begin(), free_slots_.end(), 0);
    if (end_of_text_ != EndOfText::ban) return;
    const std::size_t words = mask_words(vocab_size_);
    masks_.assign(words * free_slots_.size(), ~0U);
    for (std::size_t row = 0; row < free_slots_.size(); ++row) {
      for (const Token token : info_.end_of_text)
        masks_[row * words + static_cast<std::size_t>(token / 32)] &= ~(1U << token % 32);
    }
  }

  std::size_t size() const { return running_.size(); }

  /// Starts a continuation with its prompt's last logits, unless there is no room for it.
  bool admit(std::size_t index, const Continuation& wanted) {
    const std::size_t length = wanted.prompt.size() + static_cast<std::size_t>(wanted.tokens);
    const std::size_t bytes = bytes_for(info_, length);
    if (free_slots_.empty() || bytes > room_) return false;
    if (!std::ranges::equal(wanted.prompt, prompt_)) {
      prompt_ = wanted.prompt;
      prompt_cache_.reset();
      prompt_cache_ = model_.new_cache(static_cast<int>(prompt_.size()), nullptr);
      const LanguageModel::Feed feed{prompt_cache_.get(), prompt_};
      model_.forward({&feed, 1}, prompt_logits_);
    }
    room_ -= bytes;
    running_.push_back({index,
                        free_slots_.back(),
                        static_cast<std::size_t>(wanted.tokens),
                        bytes,
                        model_.new_cache(static_cast<int>(length), prompt_cache_.get()),
                        {}});
    free_slots_.pop_back();
    sampler_.join(running_.back().slot,
                  {.pipeline = wanted.pipeline, .seed = wanted.seed, .history = prompt_});
    logits_.insert(logits_.end(), prompt_logits_.begin(), prompt_logits_.end());
    return true;
  }

  /// Draws a token for each continuation, and computes the next logits of those that go on.
  template <class OnFinished>
  void step(const OnFinished& on_finished) {
    std::vector<BatchRow> rows;
    for (const Running& each : running_) rows.push_back({each.slot});
    const std::span<const RowResult> results = sampler_.sample(
        rows, {logits_.data(), Dtype::float32, static_cast<int>(rows.size()), vocab_size_,
               masks_.empty() ? nullptr : masks_.data(), mask_words(vocab_size_)});
    std::vector<LanguageModel::Feed> feeds;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      Running& each = running_[row];
      if (results[row].status != RowStatus::ok) {
        throw Error(fmt::format("{}, step {}: {}", info_.name, each.steps.size(),
                                describe(results[row].status)));
      }
      const Token& token = results[row].step.token;
      each.steps.push_back(results[row].step);
      if (each.steps.size() < each.tokens &&
          (end_of_text_ != EndOfText::stop || std::ranges::count(info_.end_of_text, token) == 0)) {
        feeds.push_back({each.cache.get(), {&token, 1}});
        continue;
      }
      on_finished(each.index, std::move(each.steps));
      sampler_.leave(each.slot);
      free_slots_.push_back(each.slot);
      room_ += each.bytes;
      each.cache.reset();
    }
    std::erase_if(running_, [](const Running& each) { return !each.cache; });
    logits_.resize(feeds.size() * vocab_size_);
    if (!feeds.empty()) model_.forward(feeds, logits_);
  }

 private:
  struct Running {
    std::size_t index;
    int slot;
    std::size_t tokens;
    std::size_t bytes;
    std::unique_ptr<LanguageModel::Cache> cache;
    std::vector<Step> steps;
  };

  LanguageModel& model_;
  const ModelInfo& info_;
  std::size_t vocab_size_;
  EndOfText end_of_text_;
  std::size_t room_;
  BatchSampler sampler_;
  std::vector<int> free_slots_;
  std::vector<std::uint32_t> masks_;

  std::span<const Token> prompt_;
  std::unique_ptr<LanguageModel::Cache> prompt_cache_;
  std::vector<float> prompt_logits_;

  std::vector<Running> running_;
  std::vector<float> logits_;  ///< A row for each of `running_`.
};

}  // namespace

std::size_t sequences_that_fit(const ModelInfo& model, const BatchLimits& limits,
                               std::size_t length) {
  return std::clamp<std::size_t>(
      room_for_sequences(model, limits, length) / bytes_for(model, length), 1,
      static_cast<std::size_t>(limits.batch_size));
}

void generate_batch(LanguageModel& model, std::span<const Continuation> continuations,
                    const BatchLimits& limits,
                    const std::function<void(std::size_t, std::vector<Step>)>& on_finished,
                    const std::function<void(std::size_t)>& on_step) {
  std::size_t longest = 0;
  for (const Continuation& each : continuations)
    longest = std::max(longest, each.prompt.size() + static_cast<std::size_t>(each.tokens));
  Batch batch(model, limits, room_for_sequences(model.info(), limits, longest));
  for (std::size_t next = 0; next < continuations.size() || batch.size() > 0;) {
    if (batch.size() == 0 || !model.info().runs_in_waves) {
      for (; next < continuations.size() && batch.admit(next, continuations[next]); ++next)
        on_step(0);
    }
    const std::size_t tokens = batch.size();
    batch.step(on_finished);
    on_step(tokens);
  }
}

}  // namespace tauloop
