#include <tauloop/filters/xtc.hpp>

#include <tauloop/internal/filter_parameters.hpp>

#include <algorithm>
#include <utility>

namespace tauloop {

Xtc::Xtc(double probability, double threshold, int min_keep)
    : probability_(keep_setting(internal::parameters::xtc::probability, probability)),
      threshold_(keep_setting(internal::parameters::xtc::threshold, threshold)),
      min_keep_(min_keep) {
  keep_unchecked_setting(min_keep);
}

void Xtc::apply(Candidates& candidates) const {
  if (candidates.random() >= probability_) return;
  const int most =
      min_keep_ > 1 ? candidates.survivor_count() - min_keep_ : candidates.vocab_size();
  double lowest = -DBL_MAX;
  if (threshold_ > 0) {
    const Softmax softmax = candidates.survivor_softmax();
    const double bits = -numerics::log2(threshold_);
    if (bits < softmax.top_surprise) return;  // `logit_at` could round that away.
    lowest = softmax.logit_at(bits);
  }
  const std::span<Candidate> likely = candidates.survivors(lowest);
  if (std::ssize(likely) - 1 > most) return;
  std::swap(likely.back(), *std::ranges::min_element(likely, {}, [](Candidate each) {
              return std::pair(each.logit, -each.token);
            }));
  candidates.drop(likely.first(likely.size() - 1));
}

}  // namespace tauloop
