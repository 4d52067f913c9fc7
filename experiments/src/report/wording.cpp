#include "report/wording.hpp"

#include <fmt/format.h>

#include <map>

namespace tauloop::report {
namespace {

/// Enough for three significant digits of the largest mean.
int decimals_for_own(const Arms& arms, std::size_t metric) {
  double largest = 0;
  for (const Arm* arm : arms) largest = std::fmax(largest, std::abs(arm->means[metric].mean));
  return largest > 0 ? static_cast<int>(std::clamp(2 - std::floor(std::log10(largest)), 0.0, 9.0))
                     : 0;
}

}  // namespace

std::string MetricFormat::number(double value, bool sign) const {
  if (std::isnan(value)) return "";
  const double scaled = is_share ? 100 * value : value;
  // 1 run in 400 must not read as none, nor 399 as all.
  const double size = std::abs(scaled) * (1 + 1e-12);  // So that every half rounds up.
  const bool nearly_none_or_all =
      is_share && ((size > 0.05 && size < 0.51) || (size >= 99.5 && size < 99.95));
  std::string digits = fmt::format("{:.{}f}", size, nearly_none_or_all ? 1 : decimals);
  if (digits.find_first_not_of("0.") == digits.npos) return digits;
  if (scaled < 0) return "-" + digits;
  return sign ? "+" + digits : digits;
}

std::string MetricFormat::interval(const Estimate& estimate) const {
  return std::isnan(estimate.low) ? "" : number(estimate.low) + " to " + number(estimate.high);
}

MetricFormat format_of(const char* column) {
  struct Form {
    const char* title;
    const char* unit;
    int decimals;
  };
  static const std::map<std::string_view, Form> forms{
      {column::correct, {"Correct", "%", 0}},
      {column::bored, {"Bored", "%", 0}},
      {column::confused, {"Confused", "%", 0}},
      {column::looped, {"Looping", "%", 0}},
      {column::ended, {"Ended", "%", 0}},
      {column::tokens, {"Length", "tokens", 0}},
      {column::cross_entropy, {"Cross-entropy", "bits", 2}},
      {column::entropy, {"Variety", "bits", 2}},
      {column::judge_cross_entropy, {"Judge's cross-entropy", "bits", 2}},
      {column::absolute_tau_miss, {"Miss of tau", "bits", 3}},
      {column::drift, {"Drift", "bits", 2}},
      {column::repetition_1, {"Repeated tokens", "%", 1}},
      {column::repetition_6, {"Repeated 6-grams", "%", 1}},
      {column::alarmed, {"Guard's alarm", "%", 0}},
      {column::repetition_after_alarm, {"Repeated 6-grams after it", "%", 1}},
      {column::discarded_tokens, {"Taken back", "tokens", 0}},
      {column::self_bleu, {"Self-BLEU", "", 2}}};
  const std::size_t metric = place_of_metric(column);
  const Form& form = forms.at(column);
  return {metric, form.title, form.unit, form.decimals, built_in_metrics()[metric].scale.is_share};
}

std::vector<MetricFormat> formats_for(const Results& results, const Arms& arms,
                                      std::initializer_list<const char*> columns, bool own) {
  std::vector<MetricFormat> all;
  for (const std::string_view name : columns) {
    const bool fixed = !results.can_end_early && (name == column::ended || name == column::tokens);
    if (!fixed && any_has(arms, name)) all.push_back(format_of(name.data()));
  }
  for (std::size_t metric = built_in_metrics().size(); own && metric < results.metrics.size();
       ++metric) {
    const bool is_share = results.metrics[metric].scale.is_share;
    all.push_back({metric, results.metrics[metric].column, is_share ? "%" : "",
                   is_share ? 0 : decimals_for_own(arms, metric), is_share});
  }
  return all;
}

std::vector<MetricFormat> outcomes_for(const Results& results, const Arms& arms) {
  return formats_for(
      results, arms,
      {column::correct, column::bored, column::confused, column::looped, column::ended});
}

std::vector<MetricFormat> formats_at_levels(const Results& results, const Arms& arms) {
  return formats_for(results, arms,
                     {column::correct, column::judge_cross_entropy, column::entropy, column::bored,
                      column::confused, column::repetition_6},
                     true);
}

std::string p_in_words(double p) {
  if (std::isnan(p)) return "";
  if (p < 0.001) return "p < 0.001";
  return fmt::format("p = {:.{}f}", p, p < 0.1 ? 3 : 2);
}

std::string listed(Words items, std::size_t most) {
  if (items.size() > most + 1) {
    const std::size_t more = items.size() - most;
    items.resize(most);
    items.push_back(fmt::format("{} more", more));
  }
  if (items.size() < 2) return items.empty() ? "" : items[0];
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

}  // namespace tauloop::report
