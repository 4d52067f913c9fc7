#include <tauloop/experiments/statistics.hpp>

#include <Eigen/Core>

#include <algorithm>
#include <numeric>

namespace tauloop {

double mean(std::span<const double> values) {
  if (values.empty()) return NAN;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

std::vector<double> running_mean(std::span<const double> values) {
  std::vector<double> means(values.size());
  std::partial_sum(values.begin(), values.end(), means.begin());
  for (std::size_t i = 0; i < means.size(); ++i) means[i] /= static_cast<double>(i + 1);
  return means;
}

Line fit_line(std::span<const double> x, std::span<const double> y) {
  using Column = Eigen::Map<const Eigen::ArrayXd>;
  if (x.empty() || std::ranges::min(x) == std::ranges::max(x)) return {};
  const Eigen::VectorXd across = Column(x.data(), std::ssize(x)) - mean(x);
  const Eigen::VectorXd up = Column(y.data(), std::ssize(y)) - mean(y);
  const double slope = across.dot(up) / across.squaredNorm();
  return {mean(y) - slope * mean(x), slope, slope * across.norm() / up.norm()};
}

}  // namespace tauloop
