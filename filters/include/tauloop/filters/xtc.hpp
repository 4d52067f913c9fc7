#pragma once

#include <tauloop/core/stage.hpp>

namespace tauloop {

/// "Exclude top choices": with some probability, drops every survivor that is at least as likely as
/// the threshold, except the last of them. It does nothing if fewer than `min_keep` would be left.
class Xtc final : public Stage {
 public:
  static constexpr double default_threshold = 0.1;

  explicit Xtc(double probability, double threshold = default_threshold, int min_keep = 1);

  std::string_view name() const override { return "xtc"; }
  void apply(Candidates& candidates) const override;

 private:
  double probability_;
  double threshold_;
  int min_keep_;
};

}  // namespace tauloop
