#pragma once

#include <optional>

namespace tauloop::cli {

/// Estimates how long a job has left, from its pace so far.
class TimeLeft {
 public:
  /// Nothing while it is too early to tell. `now` is in seconds, from any moment.
  std::optional<double> seconds(double now, double done, double total) {
    // Loading a model and reading the first prompts take time and advance nothing, so the pace is
    // measured from the first advance.
    if (done <= 0) return std::nullopt;
    if (first_done_ == 0) {
      first_done_ = done;
      began_ = now;
    }
    // The first steps are the least typical: caches are cold, and the batch may not be full.
    const double advance = done - first_done_;
    const bool has_seen_enough = advance >= 0.02 * total || now - began_ >= 120;
    if (advance <= 0 || !has_seen_enough) return std::nullopt;
    return (total - done) * (now - began_) / advance;
  }

 private:
  double first_done_ = 0;
  double began_ = 0;
};

}  // namespace tauloop::cli
