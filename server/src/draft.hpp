#pragma once

#include "conversation.hpp"
#include "protocol.hpp"

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

namespace tauloop::server {

/// What has been written of one choice for one prompt, over all the attempts at its request. It has
/// texts only if the job asked for them.
class Draft {
 public:
  struct Step : StepReport {
    std::uint64_t time = 0;  ///< How many steps of the request had been reported, with this one.

    // A step of an upstream's is a piece of its text, which is about a token.
    double tokens = 1;
    Delta::Channel channel = Delta::Channel::text;
  };

  /// Steps that were taken back.
  struct Discard {
    std::size_t place;  ///< How many steps are kept before it.
    std::vector<Step> steps;
    bool is_loop = true;     ///< The guard is to keep the text away from it.
    bool is_repeat = false;  ///< It repeated earlier turns, so even its first token is banned.
  };

  explicit Draft(StartReport start);

  const StartReport& start() const { return start_; }
  std::uint64_t number() const { return number_; }  ///< No other draft has it.
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Discard>& discards() const { return discards_; }
  std::string text() const;

  /// No rewind may touch this many of the first steps.
  std::size_t settled() const { return settled_; }

  void add(Step step);

  /// Discards the steps from `place` on, and takes no more in this attempt.
  void take_back(std::size_t place, bool is_loop, bool is_repeat);

  /// Makes the last discard reach back to the start.
  void take_back_the_rest();

  /// Forgets the steps past these, which the server has drawn but not used.
  void keep_only(std::size_t steps);

  /// Sets how many tokens each step after `time` stands for.
  void weigh(std::uint64_t time, double tokens);

  /// Shares this many tokens out among the kept steps.
  void count_as(std::uint64_t tokens);

  /// It ends here, in a loop that could not be cured.
  void cut() { is_cut_ = true; }

  void begin_attempt() { has_rewound_ = false; }

  /// Whether something was taken back in this attempt, so that another is needed.
  bool has_rewound() const { return has_rewound_; }

  /// Whether the guard has failed to cure it, if it ends here.
  bool ends_in_loop() const;

  /// Whether no rewind can touch what had been reported by then.
  bool is_settled(std::uint64_t time) const;

  /// Takes back enough of a finished reply that it will not repeat earlier turns again. Returns
  /// false if it has been tried too often, or there is nothing to change.
  bool take_back_repeat(const Turn& reply, const Repeat& repeat, bool may_steer);

  /// Ends this attempt, and says what the next is to write first.
  Script script_for_next();

 private:
  StartReport start_;
  std::uint64_t number_;
  std::vector<Step> steps_;
  std::vector<Discard> discards_;
  std::size_t settled_ = 0;
  std::vector<std::int32_t> forced_;  ///< Are to follow the last discard's place.
  bool has_rewound_ = false;
  bool is_cut_ = false;
};

/// One request's drafts. Its thread reads them freely, and changes them while it holds `lock()`.
/// Any other thread may call `copy` and `is_finished`.
class Drafts {
 public:
  std::deque<Draft> all;

  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }
  std::deque<Draft> copy();

  void finish() { is_finished_ = true; }
  bool is_finished() const { return is_finished_; }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_finished_ = false;
};

std::string text_of(const std::vector<Draft::Step>& steps);
std::uint64_t tokens_in(const std::vector<Draft::Step>& steps);

}  // namespace tauloop::server
