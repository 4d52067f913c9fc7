#pragma once

#include "conversation.hpp"
#include "protocol.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace tauloop::server {

/// What has been written of one choice for one prompt, over all the attempts at its request. It has
/// texts only if the job asked for them.
class Draft {
 public:
  struct Step : StepReport {
    std::uint64_t time = 0;  ///< How many steps of the request had been reported, with this one.
  };

  /// Steps that were taken back.
  struct Discard {
    std::size_t place;  ///< How many steps are kept before it.
    std::vector<Step> steps;
    bool is_loop = true;     ///< The guard is to keep the text away from it.
    bool is_repeat = false;  ///< It repeated earlier turns, so even its first token is banned.
  };

  /// `number` is one that no other draft has.
  Draft(StartReport start, std::uint64_t number) : start_(std::move(start)), number_(number) {}

  const StartReport& start() const { return start_; }
  std::uint64_t number() const { return number_; }
  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Discard>& discards() const { return discards_; }
  std::string text() const;

  void add(Step step);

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
  void take_back(std::size_t place, bool is_loop, bool is_repeat);

  StartReport start_;
  std::uint64_t number_;
  std::vector<Step> steps_;
  std::vector<Discard> discards_;
  std::size_t settled_ = 0;
  std::vector<std::int32_t> forced_;  ///< Are to follow the last discard's place.
  bool has_rewound_ = false;
};

std::string text_of(const std::vector<Draft::Step>& steps);

}  // namespace tauloop::server
