#include <tauloop/filters/top_h.hpp>

#include <tauloop/internal/filter_parameters.hpp>

#include <algorithm>
#include <array>

namespace tauloop {

TopH::TopH(double share, int min_keep)
    : share_(keep_setting(internal::parameters::top_h, share)), min_keep_(min_keep) {
  keep_unchecked_setting(min_keep);
}

void TopH::apply(Candidates& candidates) const {
  constexpr int most = 100;
  const std::span<const Candidate> top = candidates.top(most);
  const auto gap_of = [&](Candidate candidate) {
    // The bound keeps a term finite. Such a token has no probability to speak of.
    return std::min(numerics::gap_of(candidate.logit, top[0].logit, candidates.temperature()), 1e3);
  };
  double total = 0;
  for (const Candidate candidate : top) total += numerics::exp2(-gap_of(candidate));
  const double top_surprise = numerics::log2(total);

  std::array<double, most> sums{};
  double entropy = 0;
  for (std::size_t rank = 0; rank < top.size(); ++rank) {
    const double surprise = gap_of(top[rank]) + top_surprise;
    sums[rank] = entropy += surprise * numerics::exp2(-surprise);
  }
  const auto kept = std::ranges::count_if(std::span(sums).first(top.size()),
                                          [&](double sum) { return sum <= share_ * entropy; });
  candidates.cut(Cut::first(std::max(1, static_cast<int>(kept))).keeping(min_keep_));
}

}  // namespace tauloop
