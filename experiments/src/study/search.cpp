#include "study/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace tauloop::study {

std::string Search::value() const {
  const double place = done() ? answer() : (below_ + above_) / 2;
  const double value = match_.low > 0 && match_.high > 0
                           ? match_.low * std::pow(match_.high / match_.low, place)
                           : std::lerp(match_.low, match_.high, place);
  const bool whole = match_.key.ends_with("top_k") || match_.key == "controller.m";
  return whole ? fmt::format("{}", std::lround(value)) : fmt::format("{:.4g}", value);
}

void Search::record(double cross_entropy) {
  const double place = (below_ + above_) / 2;
  tried_.push_back({place, cross_entropy});
  (cross_entropy < match_.cross_entropy ? below_ : above_) = place;
}

double Search::answer() const {
  const Point wide = tried_[1];
  const Point widest = tried_[0];
  const double slope = (wide.cross_entropy - widest.cross_entropy) / (wide.place - widest.place);
  double place = (below_ + above_) / 2;
  if (slope > 0) {
    place = 0;
    for (const Point& point : std::span(tried_).last(3)) {
      place += (point.place + (match_.cross_entropy - point.cross_entropy) / slope) / 3;
    }
  }
  // Where the curve bends, that slope is wrong; a bracket's width either side bounds the harm.
  const double width = above_ - below_;
  return std::clamp(place, std::max(0.0, below_ - width), std::min(1.0, above_ + width));
}

}  // namespace tauloop::study
