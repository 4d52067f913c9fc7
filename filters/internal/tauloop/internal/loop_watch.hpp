#pragma once

#include <tauloop/core/memory.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/internal/loops/detector.hpp>
#include <tauloop/internal/steering_law.hpp>
#include <tauloop/internal/token_texts.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tauloop::internal {

/// The loop guard's memory. It runs the detector over the text since the last prompt.
class LoopWatch final : public Memory {
 public:
  /// `texts` may be null, and otherwise must outlive this.
  LoopWatch(const LoopGuardOptions& options, const TokenTexts* texts)
      : texts_(texts), options_(options), detector_(options.patience, options.strict) {}

  void add(const SeenToken& seen) override;
  bool take_back(const SeenToken& seen) override;
  void add_discarded(std::span<const Token> tokens) override;

  bool is_suspected() const { return detector_.now().verdict != Verdict::sound; }
  Alarm alarm() const { return now_.alarm; }
  const Steering& steering() const { return now_.steering; }
  std::int32_t length() const { return static_cast<std::int32_t>(text_.size()); }

  bool is_on_detour() const { return now_.alarm.detour.covers(length()); }
  std::span<const Token> text() const { return text_; }

  /// For the next step, as in Step.
  std::int32_t held() const;
  std::int32_t rewind() const;

  /// The loops that have been taken out, each after the two tokens that stood before it.
  std::span<const Token> discarded() const { return discarded_; }

  /// Calls `use` with each token that would repeat, as often as it stands after the last two, until
  /// that returns true. Returns whether it did.
  template <class Use>
  bool find_repeating(Use use) const {
    static_assert(Steering::context == 2);
    if (length() < Steering::context) return false;
    const Token last = text_.back();
    const Token before = text_[text_.size() - 2];
    const auto search = [&](std::span<const Token> tokens, std::int32_t first, std::int64_t end) {
      for (auto place = static_cast<std::size_t>(end); place-- > static_cast<std::size_t>(first);) {
        if (tokens[place - 1] == last && tokens[place - 2] == before && use(tokens[place]))
          return true;
      }
      return false;
    };
    return search(text_, steering().first(length()), steering().end) ||
           search(discarded_, Steering::context, std::ssize(discarded_));
  }

 private:
  /// A rewind that the host is asked for.
  struct Offer {
    std::int32_t from = 0;  ///< The text's length when it is first made; 0 if there is none.
    std::int32_t place = 0;
  };

  /// What each token changes, apart from the text and the detector.
  struct State {
    Alarm alarm;
    Steering steering;
    Offer offer;
    std::int32_t forming_for = 0;  ///< In tokens.
    std::int32_t prose_from = 0;   ///< The place after the last sign of code.
    /// The text was still in a loop when it resumed, and going back again would gain nothing.
    bool is_leaving_loop = false;
    bool left_code = false;  ///< The loop that it resumed from was in code or data.
  };

  struct Mark {
    loops::Detector::Mark detector;
    State state;
  };

  /// Speculation takes back a few tokens at a time. To go further back, the memory is made anew.
  static constexpr std::size_t most_marks = 64;

  std::string_view text_of(Token token) const {
    return texts_ != nullptr ? texts_->text_of(token) : "";
  }
  bool offers_rewinds() const { return options_.action == LoopGuardOptions::Action::rewind; }
  void add_to_prompt(Token token);
  void begin_prompt();
  void add_to_text(Token token);
  void add_prefill(Token token);
  void resume();
  void renew_alarm();
  std::int32_t detour_length() const;
  void follow_detour(bool has_relapsed);
  bool may_discard(std::int32_t count) const;
  std::int32_t place_of(TextOffset offset) const;

  const TokenTexts* texts_;
  LoopGuardOptions options_;
  loops::Detector detector_;
  std::vector<Token> text_;
  std::int32_t prefill_ = 0;  ///< How much of the text's beginning was not generated here.
  std::vector<Token> discarded_;
  int rewinds_ = 0;
  std::int64_t discarded_count_ = 0;
  State now_;
  std::vector<Mark> marks_;  ///< A ring: the state before each of the last tokens.
  std::size_t marks_held_ = 0;
};

}  // namespace tauloop::internal
