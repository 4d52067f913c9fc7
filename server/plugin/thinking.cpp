#include "thinking.hpp"

#include <algorithm>

namespace tauloop::server {

struct Thinking::Marks {
  std::string_view begin;
  std::string_view end;
  std::string_view closing;
};

void Thinking::add(std::string_view text) {
  static constexpr Marks known[] = {{"<think>", "</think>", "\n</think>\n\n"},
                                    {"<seed:think>", "</seed:think>", "</seed:think>"},
                                    {"[THINK]", "[/THINK]", "[/THINK]"},
                                    {"<|START_THINKING|>", "<|END_THINKING|>", "<|END_THINKING|>"},
                                    {"<|channel>thought", "<channel|>", "<channel|>"},
                                    {"<|channel|>analysis<|message|>", "<|end|>",
                                     "<|end|><|start|>assistant<|channel|>final<|message|>"}};
  constexpr std::size_t longest_mark = 32;
  for (const char byte : text) {
    if (tail_.size() == 2 * longest_mark) tail_.erase(0, longest_mark);
    tail_ += byte;
    if (open_ != nullptr) {
      if (tail_.ends_with(open_->end)) open_ = nullptr;
      continue;
    }
    for (const Marks& marks : known) {
      if (byte == marks.begin.back() && tail_.ends_with(marks.begin)) open_ = &marks;
    }
  }
}

bool Thinking::is_at_pause() const {
  static constexpr std::string_view ends[] = {"\n", ".", "?", "。"};
  return std::ranges::any_of(ends, [&](std::string_view end) { return tail_.ends_with(end); });
}

std::string_view Thinking::closing() const { return open_->closing; }

}  // namespace tauloop::server
