#include "study/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace tauloop::study {

namespace {

bool is_logarithmic(const Match& match) { return match.low > 0 && match.high > 0; }

}  // namespace

bool is_at_edge(const Match& match, const std::string& found) {
  const double value = internal::parse_number<double>(found).value_or(NAN);
  const double place = is_logarithmic(match)
                           ? std::log(value / match.low) / std::log(match.high / match.low)
                           : (value - match.low) / (match.high - match.low);
  // A search that never turns back ends in the middle of its last bracket, or beyond. The value was
  // rounded, hence the margin.
  const double last_half_bracket = 1.05 * std::exp2(-1.0 - Search::rounds);
  return std::min(std::abs(place), std::abs(1 - place)) <= last_half_bracket;
}

std::string Search::value() const {
  const double place = done() ? answer() : (below_ + above_) / 2;
  const double value = is_logarithmic(match_)
                           ? match_.low * std::pow(match_.high / match_.low, place)
                           : std::lerp(match_.low, match_.high, place);
  return match_.whole ? fmt::format("{}", std::lround(value)) : fmt::format("{:.4g}", value);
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
