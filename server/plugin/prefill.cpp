#include "prefill.hpp"

#include <tauloop/internal/loops/detector.hpp>

#include <algorithm>
#include <string>

namespace tauloop::server {

std::vector<bool> find_prefill(std::span<const Token> prompt, const SamplingJob& job,
                               const ModelVocabulary& vocabulary) {
  std::vector<bool> is_prefill(prompt.size());
  if (job.is_chat && job.continued.empty()) return is_prefill;

  // This runs on the model's thread, so only so much of a raw prompt is read.
  constexpr std::size_t most_read = 4096;
  std::size_t first = job.is_chat ? 0 : prompt.size();
  while (first > 0 && prompt.size() - first < most_read &&
         !vocabulary.is_control(prompt[first - 1]))
    --first;
  std::string text;
  std::vector<std::size_t> ends;
  for (const Token token : prompt.subspan(first))
    ends.push_back(text.append(vocabulary.text_of(token)).size());
  const auto mark = [&](std::size_t start, std::size_t end) {
    const auto token_at = [&](std::size_t byte) {
      return is_prefill.begin() + static_cast<std::ptrdiff_t>(first) +
             (std::ranges::upper_bound(ends, byte) - ends.begin());
    };
    std::fill(token_at(start), token_at(end - 1) + 1, true);
  };

  if (!job.is_chat) {
    const std::size_t start = internal::loops::start_of_last_repeating(text);
    if (start < text.size()) mark(start, text.size());
  }
  std::string_view before = text;
  for (auto part = job.continued.rbegin(); part != job.continued.rend(); ++part) {
    const std::size_t start = before.rfind(*part);
    if (start == before.npos) break;  // The template has left it out.
    mark(start, start + part->size());
    before = before.substr(0, start);
  }
  return is_prefill;
}

}  // namespace tauloop::server
