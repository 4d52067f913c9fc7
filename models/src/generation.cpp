#include <tauloop/models/generation.hpp>

#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/models/transcript.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace tauloop {
namespace {

/// Prompts are read together up to this many tokens. That fills the matrix products, and keeps
/// their activations within `working_bytes`.
constexpr std::size_t prompt_tokens_at_once = 2048;

/// The program, the tokenizer, the activations and the list of runs.
constexpr double working_bytes = 256 << 20;

std::size_t length_of(const GenerationRequest& request) {
  return request.prompt.size() + static_cast<std::size_t>(request.max_tokens);
}

class Batch {
 public:
  Batch(LanguageModel& model, std::span<const GenerationRequest> requests, std::size_t slots,
        int threads, const GenerationEvents& events)
      : model_(model),
        info_(model.info()),
        vocab_size_(static_cast<std::size_t>(info_.vocab_size)),
        requests_(requests),
        events_(events),
        sampler_({.vocab_size = info_.vocab_size,
                  .slots = static_cast<int>(slots),
                  .threads = slots == 1 ? 1 : threads}),
        free_slots_(slots) {
    std::iota(free_slots_.begin(), free_slots_.end(), 0);
    std::vector<std::uint32_t> mask(mask_words(vocab_size_), ~0U);
    for (const Token token : info_.end_of_text)
      mask[static_cast<std::size_t>(token / 32)] &= ~(1U << token % 32);
    for (std::size_t row = 0; row < slots; ++row)
      end_of_text_bans_.insert(end_of_text_bans_.end(), mask.begin(), mask.end());
  }

  void run() {
    while (next_ < requests_.size() || !running_.empty()) {
      std::size_t written = 0;
      if (next_ < requests_.size() && !free_slots_.empty()) {
        admit();
      } else {
        written = step();
      }
      if (events_.on_progress) events_.on_progress(written);
    }
  }

 private:
  using Cache = LanguageModel::Cache;

  struct Running {
    std::size_t request;
    int slot;
    Transcript text;
    std::unique_ptr<Cache> cache = {};
    std::size_t final_steps = 0;  ///< How many have gone to `on_text`.
    std::size_t most_steps = 0;   ///< The longest that the text has been.
  };

  const StopRules& rules_of(std::size_t request) const {
    return requests_[request].stop != nullptr ? *requests_[request].stop : no_rules_;
  }

  bool has_previous_prompt(std::size_t request) const {
    return request > 0 && request < requests_.size() &&
           std::ranges::equal(requests_[request].prompt, requests_[request - 1].prompt);
  }

  std::unique_ptr<Cache> cache_for(std::size_t request, const Cache* source) {
    return model_.new_cache(static_cast<int>(length_of(requests_[request])), source);
  }

  Running& join(std::size_t request) {
    const int slot = free_slots_.back();
    free_slots_.pop_back();
    const GenerationRequest& wanted = requests_[request];
    sampler_.join(slot, {.pipeline = wanted.pipeline,
                         .seed = wanted.seed,
                         .history = wanted.prompt,
                         .entropy = true});
    return running_.emplace_back(Running{request, slot, {model_, rules_of(request)}});
  }

  /// Starts some requests, and reads their new prompts in one pass. The others wait meanwhile.
  void admit() {
    const std::size_t first = running_.size();
    std::vector<LanguageModel::Feed> feeds;
    for (std::size_t fed = 0; next_ < requests_.size() && !free_slots_.empty(); ++next_) {
      const std::span<const Token> prompt = requests_[next_].prompt;
      const bool is_new = !has_previous_prompt(next_);
      if (is_new && fed > 0 && fed + prompt.size() > prompt_tokens_at_once) break;
      Running& joined = join(next_);
      if (!is_new) continue;
      joined.cache = cache_for(next_, nullptr);
      feeds.push_back({joined.cache.get(), prompt});
      fed += prompt.size();
    }
    std::vector<float> computed(feeds.size() * vocab_size_);
    if (!feeds.empty()) model_.forward(feeds, computed);

    const Cache* source = shared_prompt_.get();
    auto row = computed.begin();
    for (Running& joined : std::span(running_).subspan(first)) {
      if (joined.cache) {
        source = joined.cache.get();
        prompt_logits_.assign(row, row + info_.vocab_size);
        row += info_.vocab_size;
      } else {
        joined.cache = cache_for(joined.request, source);
      }
      logits_.insert(logits_.end(), prompt_logits_.begin(), prompt_logits_.end());
    }
    if (source != shared_prompt_.get() || !has_previous_prompt(next_)) shared_prompt_.reset();
    if (!shared_prompt_ && has_previous_prompt(next_))
      shared_prompt_ = model_.new_cache(static_cast<int>(requests_[next_].prompt.size()), source);
  }

  /// Draws a token for each running request, and computes the next logits of those that go on.
  /// Returns how many texts are longer than they have ever been.
  std::size_t step() {
    std::vector<BatchRow> rows;
    for (const Running& each : running_)
      rows.push_back({each.slot, true, rules_of(each.request).end_of_text == EndOfText::ban});
    const std::span<const RowResult> results =
        sampler_.sample(rows, {logits_.data(), Dtype::float32, static_cast<int>(rows.size()),
                               vocab_size_, end_of_text_bans_.data(), mask_words(vocab_size_)});
    std::vector<LanguageModel::Feed> feeds;
    std::vector<Running> rewound;
    std::size_t grown = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      Running& each = running_[row];
      const Step& step = results[row].step;
      record(each, results[row], std::span(logits_).subspan(row * vocab_size_, vocab_size_));
      if (each.text.size() > each.most_steps) ++grown;
      each.most_steps = std::max(each.most_steps, each.text.size());
      if (step.rewind > 0) {
        rewind(each, events_.on_text ? std::min(step.rewind, step.held) : step.rewind);
        rewound.push_back(std::move(each));
      } else if (is_over(each)) {
        leave(each);
      } else {
        show(each, each.text.size() - static_cast<std::size_t>(step.held));
        feeds.push_back({each.cache.get(), {&step.token, 1}});
      }
    }
    std::erase_if(running_, [](const Running& each) { return !each.cache; });
    logits_.resize(feeds.size() * vocab_size_);
    if (!feeds.empty()) model_.forward(feeds, logits_);
    for (Running& each : rewound) resume(running_.emplace_back(std::move(each)));
    return grown;
  }

  void record(Running& running, const RowResult& result, std::span<const float> logits) {
    const std::size_t place = running.text.size();
    if (result.error) std::rethrow_exception(result.error);
    if (result.status != RowStatus::ok)
      throw Error(fmt::format("{}, step {}: {}", info_.name, place, describe(result.status)));
    running.text.add({result.step, result.entropy_bits});
    if (events_.on_token) {
      events_.on_token(running.request, place, running.text.trace().steps.back(),
                       sampler_.state(running.slot), logits);
    }
  }

  bool is_over(const Running& running) const {
    return running.text.ended() ||
           std::cmp_equal(running.text.size(), requests_[running.request].max_tokens) ||
           (events_.should_end && events_.should_end());
  }

  /// Makes the steps before `end` final.
  void show(Running& running, std::size_t end) const {
    for (std::size_t& next = running.final_steps; events_.on_text && next < end; ++next)
      events_.on_text(running.request, running.text.trace().steps[next], running.text.shown(next));
  }

  void rewind(Running& running, int count) {
    sampler_.rewind(running.slot, count);
    running.text.take_back(static_cast<std::size_t>(count));
    running.cache.reset();
  }

  /// The model reads the prompt and the kept tokens again, since many kinds of cache cannot be
  /// shortened. Its row of logits goes after the others.
  void resume(Running& running) {
    const std::span<const Token> prompt = requests_[running.request].prompt;
    std::vector<Token> tokens = running.text.trace().tokens();
    tokens.insert(tokens.begin(), prompt.begin(), prompt.end());
    running.cache = cache_for(running.request, nullptr);
    logits_.resize(logits_.size() + vocab_size_);
    const LanguageModel::Feed feed{running.cache.get(), tokens};
    model_.forward({&feed, 1}, std::span(logits_).last(vocab_size_));
  }

  void leave(Running& running) {
    running.text.close();
    show(running, running.text.size());
    running.cache.reset();
    sampler_.leave(running.slot);
    free_slots_.push_back(running.slot);
    if (events_.on_finished) events_.on_finished(running.request, running.text.trace());
  }

  LanguageModel& model_;
  const ModelInfo& info_;
  std::size_t vocab_size_;
  std::span<const GenerationRequest> requests_;
  const GenerationEvents& events_;
  const StopRules no_rules_;
  BatchSampler sampler_;
  std::vector<int> free_slots_;
  std::vector<std::uint32_t> end_of_text_bans_;  ///< The same mask for every row.

  std::size_t next_ = 0;  ///< The first request that has not started.
  std::vector<Running> running_;
  std::vector<float> logits_;  ///< A row for each of `running_`.

  /// The latest prompt's last logits and, while a request that shares it waits, a copy of its
  /// cache.
  std::vector<float> prompt_logits_;
  std::unique_ptr<Cache> shared_prompt_;
};

}  // namespace

std::size_t sequences_that_fit(const ModelInfo& model, const BatchLimits& limits,
                               std::size_t length) {
  constexpr double gib = 1 << 30;
  const auto each = static_cast<double>(length * (model.cache_bytes_per_token + sizeof(TraceStep)) +
                                        static_cast<std::size_t>(model.vocab_size) * sizeof(float));
  // One sequence is set aside for the prompt that others are copied from.
  const double fixed = static_cast<double>(model.weight_bytes) + working_bytes + each;
  const double fitting = (limits.memory_gib * gib - fixed) / each;
  if (fitting < 1) {
    throw InputError(fmt::format("memory_gib is {}, but {} needs at least {:.2f} for these runs",
                                 limits.memory_gib, model.name, (fixed + each) / gib + 0.005));
  }
  return static_cast<std::size_t>(
      std::min<double>(fitting, std::min(limits.batch_size, model.max_sequences - 1)));
}

void generate(LanguageModel& model, std::span<const GenerationRequest> requests,
              const BatchLimits& limits, const GenerationEvents& events) {
  if (requests.empty()) return;
  std::size_t longest = 0;
  for (const GenerationRequest& request : requests) {
    if (request.prompt.empty() || request.max_tokens < 1)
      throw InputError("generate: a request needs a prompt, and room for a token");
    longest = std::max(longest, length_of(request));
  }
  const std::size_t slots =
      std::min(requests.size(), sequences_that_fit(model.info(), limits, longest));
  const bool some_wait = slots < requests.size();
  model.reserve(static_cast<int>(slots) + (some_wait ? 1 : 0), static_cast<int>(longest));
  Batch(model, requests, slots, limits.threads, events).run();
}

}  // namespace tauloop
