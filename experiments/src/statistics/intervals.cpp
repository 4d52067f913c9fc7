#include <tauloop/experiments/statistics.hpp>

#include "statistics/student.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace tauloop {
namespace {

constexpr double z_95 = 1.959963984540054;

/// From fewer values, an estimate of the skewness is mostly noise.
constexpr double fewest_for_skewness = 10;

/// When few runs have an outcome, they understate how much it depends on the prompt. So the spread
/// between prompts starts from this much of a prompt whose runs all agree. Without it, a share of
/// 5% that hangs on a few prompts is covered 85% of the time.
constexpr double assumed_clustering = 0.1;

using ByPrompt = std::map<std::size_t, std::vector<Observation>>;

ByPrompt by_prompt(std::span<const Observation> runs) {
  ByPrompt groups;
  for (const Observation& run : runs) {
    if (std::isfinite(run.value)) groups[run.prompt].push_back(run);
  }
  return groups;
}

/// Every prompt that was run, whether or not the metric has a value there.
std::set<std::size_t> prompts_of(std::span<const Observation> runs) {
  std::set<std::size_t> prompts;
  for (const Observation& run : runs) prompts.insert(run.prompt);
  return prompts;
}

double count_of(const auto& values) { return static_cast<double>(values.size()); }

double mean_of(std::span<const Observation> runs) {
  double sum = 0;
  for (const Observation& run : runs) sum += run.value;
  return sum / count_of(runs);
}

bool is_deterministic(std::span<const Observation> runs) {
  return std::ranges::all_of(runs, &Observation::deterministic);
}

Estimate without_interval(const ByPrompt& groups) {
  Estimate made{.prompts = groups.size()};
  double sum = 0;
  for (const auto& [prompt, runs] : groups) {
    made.runs += runs.size();
    for (const Observation& run : runs) sum += run.value;
  }
  if (made.runs > 0) made.mean = sum / static_cast<double>(made.runs);
  return made;
}

double sum_of_powers(std::span<const double> residuals, int power) {
  double sum = 0;
  for (const double residual : residuals) sum += std::pow(residual, power);
  return sum;
}

/// How uncertain a mean is. The variance is NaN if the runs cannot tell.
struct Uncertainty {
  double variance = 0;
  double variance_of_variance = 0;  ///< Halved: Satterthwaite's sum of variance^2 / degrees.
  double skew = 0;                  ///< The values' skewness over 6 sqrt(n).

  /// Adds an independent part, whose variance was estimated with these degrees of freedom.
  void add(double part, double degrees) {
    variance += part;
    variance_of_variance += part * part / degrees;
  }

  /// `scale` is that of the values, whose mean the residuals are taken from.
  void take_skew_of(std::span<const double> residuals, double mean, Scale scale) {
    const double n = count_of(residuals);
    const double variance_seen = sum_of_powers(residuals, 2) / n;
    if (n < fewest_for_skewness || variance_seen == 0) return;
    const double deviation = std::sqrt(variance_seen * n / (n - 1));
    const double seen = sum_of_powers(residuals, 3) / n / std::pow(variance_seen, 1.5);
    double skewness = seen * std::sqrt(n * (n - 1)) / (n - 2);  // Less biased in a small sample.

    // Skewness widens an interval because it hints at a long tail that the sample has missed. In
    // two cases it is no such hint, and the interval would cover nearly 99%. One is values in two
    // clumps, for which Pearson's inequality, kurtosis >= skewness^2 + 1, is nearly an equality.
    const double kurtosis = sum_of_powers(residuals, 4) / n / (variance_seen * variance_seen);
    skewness *= std::clamp(kurtosis - seen * seen - 1, 0.0, 1.0);
    // The other is a tail that has reached the end of the scale, as a loop's cross-entropy nears 0.
    const auto [least, most] = std::ranges::minmax(residuals);
    const double room = seen < 0 ? mean + least - scale.low : scale.high - mean - most;
    if (room < 2 * deviation) skewness = std::clamp(skewness, -1.0, 1.0);
    skew = skewness / (6 * std::sqrt(n));
  }

  double degrees() const { return variance * variance / variance_of_variance; }

  /// Rounding leaves a little variance among equal values.
  bool is_none_beside(double mean) const {
    return std::sqrt(variance) <= 1e-12 * std::max(1.0, std::abs(mean));
  }

  /// Hall's transformation of a t statistic (1992), which takes out the effect of skewness.
  double unskewed(double t) const {
    return t + 2 * skew * t * t + 4 * skew * skew * t * t * t / 3 + skew;
  }

  /// Its inverse.
  double skewed(double t) const {
    return std::abs(skew) < 1e-9 ? t : (std::cbrt(1 + 6 * skew * (t - skew)) - 1) / (2 * skew);
  }
};

/// Each prompt's mean less the overall one, weighted by its share of the runs.
std::vector<double> prompt_residuals(const ByPrompt& groups, const Estimate& all) {
  const double usual_runs = static_cast<double>(all.runs) / count_of(groups);
  std::vector<double> residuals;
  for (const auto& [prompt, runs] : groups)
    residuals.push_back((mean_of(runs) - all.mean) * count_of(runs) / usual_runs);
  return residuals;
}

/// The cluster-robust standard error, with a prompt as the cluster.
Uncertainty over_prompts(const ByPrompt& groups, const Estimate& all, Scale scale) {
  if (groups.size() < fewest_prompts_to_generalise) return {NAN};
  const std::vector<double> residuals = prompt_residuals(groups, all);
  const double n = count_of(residuals);
  Uncertainty made;
  made.add(sum_of_powers(residuals, 2) / (n * (n - 1)), n - 1);
  made.take_skew_of(residuals, all.mean, scale);
  return made;
}

/// Adds the variance of `weight` times the mean of one prompt's runs, and returns their residuals.
std::vector<double> add_seeds(std::span<const Observation> runs, double weight, Uncertainty& made) {
  if (is_deterministic(runs)) return {};
  const double centre = mean_of(runs);
  std::vector<double> residuals;
  for (const Observation& run : runs) residuals.push_back(run.value - centre);
  const double n = count_of(runs);
  made.add(n < 2 ? NAN : weight * weight * sum_of_powers(residuals, 2) / (n * (n - 1)), n - 1);
  return residuals;
}

/// With the prompts held fixed.
Uncertainty over_seeds(const ByPrompt& groups, const Estimate& all, Scale scale) {
  Uncertainty made;
  std::vector<double> residuals;
  for (const auto& [prompt, runs] : groups) {
    std::ranges::copy(add_seeds(runs, count_of(runs) / static_cast<double>(all.runs), made),
                      std::back_inserter(residuals));
  }
  made.take_skew_of(residuals, all.mean, scale);
  return made;
}

/// On each side, the wider of Student's interval and Hall's. Student's alone is too short for
/// skewed values, such as repetition, and Hall's alone for symmetric ones with long tails.
void add_interval(Estimate& made, const Uncertainty& uncertainty) {
  const double error = std::sqrt(uncertainty.variance);
  const double t = student::critical_value(uncertainty.degrees());
  made.low = made.mean - error * std::max(t, uncertainty.skewed(t));
  made.high = made.mean + error * std::max(t, -uncertainty.skewed(-t));
}

/// Wilson's score interval for a share of `n` independent trials.
void add_wilson_interval(Estimate& made, double n) {
  const double k = z_95 * z_95 / n;
  const double half = std::sqrt(k * made.mean * (1 - made.mean) + k * k / 4);
  made.low = made.mean == 0 ? 0 : (made.mean + k / 2 - half) / (1 + k);
  made.high = made.mean == 1 ? 1 : (made.mean + k / 2 + half) / (1 + k);
}

/// How many independent trials the runs are worth: from one a prompt, if a prompt's runs always
/// agree, to one a run. What is gained over one a prompt rests on an estimated spread, and is
/// discounted for that as Korn and Graubard (1998) discount it.
double effective_trials(const ByPrompt& groups, const Estimate& all) {
  const double prompts = count_of(groups);
  const double if_runs_agreed = prompts * all.mean * (1 - all.mean) + assumed_clustering;
  const double seen = sum_of_powers(prompt_residuals(groups, all), 2) + assumed_clustering;
  const double discount = std::pow(z_95 / student::critical_value(prompts - 1), 2);
  return std::clamp(prompts * (1 + (if_runs_agreed / seen - 1) * discount), prompts,
                    static_cast<double>(all.runs));
}

/// The runs that are draws of their own.
double random_runs(const ByPrompt& groups) {
  double count = 0;
  for (const auto& [prompt, runs] : groups) count += is_deterministic(runs) ? 0 : count_of(runs);
  return count;
}

void clip(Estimate& made, Scale scale) {
  if (made.low < scale.low) made.low = scale.low;
  if (made.high > scale.high) made.high = scale.high;
}

/// Each run less the baseline's run of the same seed, or nothing if the seeds are not the same.
std::vector<Observation> paired_by_seed(std::span<const Observation> runs,
                                        std::span<const Observation> baseline) {
  std::map<std::optional<std::uint64_t>, const Observation*> partners;
  for (const Observation& run : baseline) partners[run.seed] = &run;
  std::vector<Observation> differences;
  for (const Observation& run : runs) {
    if (runs.size() != baseline.size() || !partners.contains(run.seed)) return {};
    const Observation& partner = *partners[run.seed];
    differences.push_back({run.prompt, run.seed, run.value - partner.value,
                           run.deterministic && partner.deterministic});
  }
  return differences;
}

}  // namespace

Estimate estimate(std::span<const Observation> runs, Scale scale) {
  const ByPrompt groups = by_prompt(runs);
  Estimate made = without_interval(groups);
  const bool general = prompts_of(runs).size() >= fewest_prompts_to_generalise;
  const Uncertainty uncertainty =
      general ? over_prompts(groups, made, scale) : over_seeds(groups, made, scale);
  if (std::isnan(uncertainty.variance) || (!general && random_runs(groups) == 0)) return made;
  if (scale.is_share) {
    add_wilson_interval(made, general ? effective_trials(groups, made) : random_runs(groups));
  } else if (uncertainty.is_none_beside(made.mean)) {
    made.low = made.high = made.mean;
  } else {
    add_interval(made, uncertainty);
  }
  clip(made, scale);
  return made;
}

Estimate estimate_difference(std::span<const Observation> runs,
                             std::span<const Observation> baseline, Scale scale) {
  const ByPrompt theirs = by_prompt(baseline);
  ByPrompt differences;
  std::vector<std::size_t> unpaired;  // Prompts whose runs are held against the baseline's mean.
  for (auto& [prompt, ours] : by_prompt(runs)) {
    if (!theirs.contains(prompt)) continue;
    differences[prompt] = paired_by_seed(ours, theirs.at(prompt));
    if (!differences[prompt].empty()) continue;
    const double centre = mean_of(theirs.at(prompt));
    for (Observation& run : ours) run.value -= centre;
    differences[prompt] = std::move(ours);
    unpaired.push_back(prompt);
  }
  Estimate made = without_interval(differences);

  std::set<std::size_t> shared = prompts_of(runs);
  std::erase_if(shared, [others = prompts_of(baseline)](std::size_t prompt) {
    return !others.contains(prompt);
  });
  const bool general = shared.size() >= fewest_prompts_to_generalise;
  const Scale span{scale.low - scale.high, scale.high - scale.low};
  Uncertainty uncertainty =
      general ? over_prompts(differences, made, span) : over_seeds(differences, made, span);
  double trials = general ? count_of(differences) : random_runs(differences);
  for (const std::size_t prompt : general ? std::vector<std::size_t>() : unpaired) {
    const double weight = count_of(differences[prompt]) / static_cast<double>(made.runs);
    trials = std::max(trials, count_of(add_seeds(theirs.at(prompt), weight, uncertainty)));
  }
  if (std::isnan(uncertainty.variance) || trials == 0) return made;

  if (scale.is_share) uncertainty.skew = 0;  // Values from -1 to 1 have no long tail.
  if (scale.is_share) {
    // If every trial gave the same difference, Wilson's bound says how many others could not. The
    // spread of a few that differ says little more, so the bound fades out over the first four.
    const auto differing = std::ranges::count_if(
        differences, [](const auto& prompt) { return mean_of(prompt.second) != 0; });
    double weight = general ? 1 - static_cast<double>(differing) / 4 : 0;
    if (uncertainty.is_none_beside(made.mean)) weight = 1;
    const double half = (1 + std::abs(made.mean)) * z_95 * z_95 / (trials + z_95 * z_95);
    const double least = weight * std::pow(half / student::critical_value(trials - 1), 2);
    if (least > uncertainty.variance) {
      uncertainty = {};
      uncertainty.add(least, trials - 1);
    }
  }
  if (uncertainty.is_none_beside(made.mean)) {
    made.low = made.high = made.mean;
    made.p_value = std::abs(made.mean) < 1e-12 ? 1 : NAN;
    return made;
  }
  add_interval(made, uncertainty);
  clip(made, span);
  // The smaller statistic, so that p is under 0.05 just when the interval leaves out 0.
  const double t = made.mean / std::sqrt(uncertainty.variance);
  made.p_value = student::two_sided_p(std::min(std::abs(t), std::abs(uncertainty.unskewed(t))),
                                      uncertainty.degrees());
  return made;
}

std::vector<double> holm_adjusted(std::span<const double> p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t i) { return std::isnan(p_values[i]); });
  std::ranges::sort(order, {}, [&](std::size_t i) { return p_values[i]; });
  std::vector<double> adjusted(p_values.begin(), p_values.end());
  double highest = 0;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    highest = std::max(highest, static_cast<double>(order.size() - rank) * p_values[order[rank]]);
    adjusted[order[rank]] = std::min(highest, 1.0);
  }
  return adjusted;
}

}  // namespace tauloop
