#pragma once

#include <tauloop/core/memory.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/internal/loops/detector.hpp>
#include <tauloop/internal/steering_law.hpp>
#include <tauloop/internal/token_texts.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tauloop::internal {

/// The loop guard's memory. It runs the detector over the text since the last prompt.
class LoopWatch final : public Memory {
 public:
  /// `texts` may be null, and otherwise must outlive this.
  LoopWatch(const LoopGuardOptions& options, const TokenTexts* texts)
      : texts_(texts), detector_(options.patience, options.strict) {}

  void add(const SeenToken& seen) override;
  bool take_back(const SeenToken& seen) override;

  bool is_suspected() const { return detector_.now().verdict != Verdict::sound; }
  Alarm alarm() const { return alarm_; }
  const Steering& steering() const { return steering_; }
  std::int32_t length() const { return static_cast<std::int32_t>(text_.size()); }

  /// Calls `use` with each token that would repeat, as often as the loop's text has it there, until
  /// that returns true. Returns whether it did.
  template <class Use>
  bool find_repeating(Use use) const {
    static_assert(Steering::context == 2);
    const auto first = static_cast<std::size_t>(steering_.first(length()));
    for (auto place = static_cast<std::size_t>(steering_.end); place-- > first;) {
      if (text_[place - 1] == text_.back() && text_[place - 2] == text_[text_.size() - 2] &&
          use(text_[place]))
        return true;
    }
    return false;
  }

 private:
  struct Mark {
    loops::Detector::Mark detector;
    Alarm alarm;
    Steering steering;
  };

  /// Speculation takes back a few tokens at a time. To go further back, the memory is made anew.
  static constexpr std::size_t most_marks = 64;

  std::string_view text_of(Token token) const {
    return texts_ != nullptr ? texts_->text_of(token) : "";
  }
  void add_to_prompt(Token token);
  void renew_alarm();
  std::int32_t place_of(TextOffset offset) const;

  const TokenTexts* texts_;
  loops::Detector detector_;
  std::vector<Token> text_;
  Alarm alarm_;
  Steering steering_;
  std::vector<Mark> marks_;  ///< A ring: the state before each of the last tokens.
  std::size_t marks_held_ = 0;
};

}  // namespace tauloop::internal
