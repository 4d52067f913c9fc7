#pragma once

#include <tauloop/experiments/study.hpp>

#include <string>
#include <vector>

namespace tauloop::study {

/// Looks for the value that gives a Match's cross-entropy, from noisy measurements.
///
/// It bisects the range, which is logarithmic if both ends are positive. Noise decides the last
/// halvings, so the answer is not the last bracket: it is the mean of where the last three
/// measurements point, along the slope of the quarter of the range that they lie in.
class Search {
 public:
  static constexpr std::size_t rounds = 5;

  explicit Search(Match match) : match_(std::move(match)) {}

  const Match& match() const { return match_; }
  bool done() const { return tried_.size() == rounds; }

  /// The value to measure next, or the answer once done.
  std::string value() const;

  void record(double cross_entropy);

 private:
  struct Point {
    double place;  ///< From 0 to 1 along the range.
    double cross_entropy;
  };

  double answer() const;

  Match match_;
  double below_ = 0;
  double above_ = 1;
  std::vector<Point> tried_;
};

/// Whether a search ended at an end of its range, so that the target may lie beyond it.
bool is_at_edge(const Match& match, const std::string& found);

}  // namespace tauloop::study
