#include <tauloop/models/scoring.hpp>

#include <tauloop/core/sampler.hpp>

#include <algorithm>

namespace tauloop {

Trace score(LanguageModel& model, const EncodedText& text, const Pipeline& pipeline, Seed seed,
            const Progress& progress) {
  if (text.context.empty()) throw InputError("score: the prompt is empty");
  constexpr std::size_t at_once = 64;  // Rows of logits, each as long as the vocabulary.
  const ModelInfo& info = model.info();
  const auto context = static_cast<std::size_t>(info.context);
  const auto vocab_size = static_cast<std::size_t>(info.vocab_size);
  std::vector<Token> all = text.context;
  all.insert(all.end(), text.tokens.begin(), text.tokens.end());
  Sampler sampler(pipeline, info.vocab_size, seed);
  sampler.add_prompt(text.context);
  model.reserve(1, static_cast<int>(std::min(context, all.size())));

  std::vector<TraceStep> steps;
  std::vector<float> logits(at_once * vocab_size);
  std::unique_ptr<LanguageModel::Cache> cache;
  std::size_t start = 0;  // The cache holds the tokens from `start` up to `fed`.
  std::size_t fed = 0;
  for (std::size_t next = text.context.size(); next < all.size();) {
    if (!cache || next > start + context) {
      fed = start = next > context ? next - (context + 1) / 2 : 0;
      // The token that this replaces has been scored, and no later window reaches back to it.
      if (start > 0 && info.bos != no_token) all[start] = info.bos;
      cache.reset();
      cache = model.new_cache(static_cast<int>(std::min(context, all.size() - start)), nullptr);
    }
    const std::size_t count = std::min({at_once, all.size() - next, start + context + 1 - next});
    const LanguageModel::Feed feed{cache.get(), std::span(all).subspan(fed, next - 1 + count - fed),
                                   static_cast<int>(count)};
    model.forward({&feed, 1}, logits);
    fed += feed.tokens.size();
    for (std::size_t row = 0; row < count; ++row) {
      sampler.prepare(std::span(logits).subspan(row * vocab_size, vocab_size));
      const double entropy = sampler.entropy_bits();
      steps.push_back({sampler.accept(all[next++]), entropy});
    }
    if (progress)
      progress("scoring", static_cast<double>(steps.size()),
               static_cast<double>(text.tokens.size()));
  }
  return make_trace(model, std::move(steps), text.prompt_bytes);
}

}  // namespace tauloop
