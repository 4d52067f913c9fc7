#include "support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <stdexcept>

namespace reference {
namespace {

using Tokens = std::vector<std::size_t>;
using Numbers = std::vector<double>;

Tokens in_order(const Numbers& logits) {
  Tokens order;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] > -INFINITY) order.push_back(i);
  }
  std::ranges::stable_sort(order,
                           [&](std::size_t a, std::size_t b) { return logits[a] > logits[b]; });
  return order;
}

double entropy_of(const Numbers& logs) {
  double entropy = 0;
  for (const double log : logs) entropy -= std::exp(log) * log;
  return entropy;
}

class Step {
 public:
  Step(Numbers logits, const Chain& chain)
      : logits_(std::move(logits)), measured_(in_order(logits_)), kept_(measured_), chain_(chain) {}

  /// Natural log-probabilities of these tokens, which are in order, among themselves.
  Numbers logs_of(const Tokens& tokens) const {
    Numbers logs;
    double sum = 0;
    for (const std::size_t token : tokens) {
      logs.push_back((logits_[token] - logits_[tokens[0]]) / temperature_);
      sum += std::exp(logs.back());
    }
    for (double& log : logs) log -= std::log(sum);
    return logs;
  }

  Numbers by_token() const {
    Numbers all(logits_.size(), -INFINITY);
    const Numbers logs = logs_of(kept_);
    for (std::size_t i = 0; i < kept_.size(); ++i) all[kept_[i]] = logs[i];
    return all;
  }

  void apply(const std::string& name, double value) {
    const Numbers logs = logs_of(measured_);
    const auto fewest = static_cast<std::size_t>(chain_.min_keep);
    const auto heat = [&] {
      if (value == 0) measured_ = kept_ = {kept_[0]};
      if (value > 0) temperature_ *= value;
    };
    const auto heat_by_entropy = [&] {
      if (kept_.size() == 1) return;
      temperature_ *= value + std::max(0.0, entropy_of(logs_of(kept_))) /
                                  std::log(static_cast<double>(kept_.size()));
    };
    if (name == "temperature") return heat();
    if (name == "dynamic_temperature") return heat_by_entropy();
    if (name == "top_k") return value > 0 ? keep_first(static_cast<std::size_t>(value), 1) : void();
    if (name == "top_p") return value < 1 ? keep_first(reaching(logs, value), fewest) : void();
    if (name == "min_p")
      return value > 0 ? keep_from(logs, logs[0] + std::log(value), fewest) : void();
    if (name == "top_a") return keep_from(logs, std::log(value) + 2 * logs[0], fewest);
    if (name == "epsilon_cutoff") return keep_from(logs, std::log(value), fewest);
    if (name == "eta_cutoff") {
      return keep_from(logs, std::min(std::log(value), std::log(value) / 2 - entropy_of(logs)),
                       fewest);
    }
    if (name == "top_n_sigma") return top_n_sigma(logs, value);
    if (name == "p_less") return p_less(logs);
    if (name == "top_h") return top_h(value);
    if (name == "typical_p") return typical(value);
    if (name == "xtc") return xtc(value);
    throw std::invalid_argument("the reference has no stage " + name);
  }

  void control(double mu) {
    const Numbers logs = logs_of(measured_);
    if (chain_.controller.empty()) return;
    if (chain_.controller == "mirostat_v1") return mirostat_v1(logs, mu);
    if (chain_.controller == "mirostat_v2") return keep_from(logs, -mu * std::numbers::ln2, 1);
    if (chain_.controller == "adaptive_p") return adaptive_p(mu);
    if (chain_.controller == "cruise") {
      const double heat = std::clamp(
          mu < 3.5 ? std::sqrt(std::max(mu, 0.0) / 3.5) : std::exp((mu - 3.5) / 7), 0.01, 3.0);
      keep_from(logs, logs[0] + std::min(heat, 1.0) * std::log(0.002), 1);
      temperature_ *= heat;
    } else if (chain_.controller == "thermostat") {
      keep_from(logs, -std::min(mu, max_surprise) * std::numbers::ln2, 1);
      note(std::exp(logs[0]), 0.9, 1e-6);
      if (mu > max_surprise && std::exp(logs[0]) <= 0.9)
        temperature_ *= std::exp2((mu - max_surprise) / 20);
    } else {
      throw std::invalid_argument("the reference has no controller " + chain_.controller);
    }
  }

  std::size_t kept() const { return kept_.size(); }
  bool borderline() const { return borderline_; }

 private:
  void note(double value, double threshold, double margin) {
    borderline_ = borderline_ || std::abs(value - threshold) < margin;
  }

  std::size_t reaching(const Numbers& logs, double share) {
    const double target = share * (1 - std::exp2(-22));
    std::size_t count = 0;
    for (double sum = 0; count < logs.size() && sum < target;) {
      sum += std::exp(logs[count++]);
      note(sum, target, 2e-7);
    }
    return count;
  }

  void keep_from(const Numbers& logs, double threshold, std::size_t fewest) {
    for (std::size_t i = 1; i < logs.size(); ++i)
      note(logs[i], threshold, 1e-6 * (1 + std::abs(threshold) / 10));
    keep_first(static_cast<std::size_t>(
                   std::ranges::count_if(logs, [&](double log) { return log >= threshold; })),
               fewest);
  }

  void keep_first(std::size_t count, std::size_t fewest) {
    Tokens passing(measured_.begin(),
                   measured_.begin() + static_cast<long>(std::min(count, measured_.size())));
    passing.insert(passing.end(), kept_.begin(),
                   kept_.begin() + static_cast<long>(std::min(fewest, kept_.size())));
    keep(passing);
  }

  void keep(const Tokens& tokens) {
    std::vector<bool> passes(logits_.size());
    for (const std::size_t token : tokens) passes[token] = true;
    std::erase_if(kept_, [&](std::size_t token) { return !passes[token]; });
    if (chain_.sequential) measured_ = kept_;
  }

  void top_n_sigma(const Numbers& logs, double n) {
    double mean = 0;
    double variance = 0;
    for (const double log : logs) mean += (log - logs[0]) / static_cast<double>(logs.size());
    for (const double log : logs)
      variance += std::pow(log - logs[0] - mean, 2) / static_cast<double>(logs.size());
    keep_from(logs, logs[0] - n * std::sqrt(variance), static_cast<std::size_t>(chain_.min_keep));
  }

  void p_less(const Numbers& logs) {
    double squares = 0;
    for (const double log : logs) squares += std::exp(2 * log);
    keep_from(logs, std::min(logs[0], std::log(squares)),
              static_cast<std::size_t>(chain_.min_keep));
  }

  void top_h(double share) {
    const Numbers logs = logs_of(
        {measured_.begin(), measured_.begin() + std::min<long>(100, std::ssize(measured_))});
    std::size_t count = 0;
    double sum = 0;
    for (const double log : logs) {
      note(sum -= std::exp(log) * log, share * entropy_of(logs), 1e-9 * (logs.size() > 1 ? 1 : 0));
      count += sum <= share * entropy_of(logs) ? 1 : 0;
    }
    keep_first(std::max<std::size_t>(count, 1), static_cast<std::size_t>(chain_.min_keep));
  }

  void typical(double share) {
    const Numbers logs = by_token();
    const double entropy = entropy_of(logs_of(kept_));
    const auto distance = [&](std::size_t token) { return std::abs(-logs[token] - entropy); };
    Tokens order = kept_;
    std::ranges::stable_sort(order, {}, distance);
    Numbers ordered;
    for (const std::size_t token : order) ordered.push_back(logs[token]);
    const std::size_t count =
        std::min(order.size(),
                 std::max(reaching(ordered, share), static_cast<std::size_t>(chain_.min_keep)));
    for (const std::size_t token : order) {
      if (logits_[token] != logits_[order[count - 1]])
        note(distance(token), distance(order[count - 1]), 2e-6);
    }
    order.resize(count);
    keep(order);
  }

  void xtc(double threshold) {
    std::size_t likely = 0;
    for (const double log : logs_of(kept_)) {
      note(log, std::log(threshold), 1e-6);
      likely += log >= std::log(threshold) ? 1 : 0;
    }
    if (likely > 1 && kept_.size() - likely + 1 >= static_cast<std::size_t>(chain_.min_keep))
      keep({kept_.begin() + static_cast<long>(likely) - 1, kept_.end()});
  }

  /// Each survivor gets a new logit, which is highest for a probability at the aim.
  void adaptive_p(double aim) {
    const Numbers logs = by_token();
    for (std::size_t token = 0; token < logs.size(); ++token) {
      const double distance = std::abs(std::exp(logs[token]) - aim) / 0.3;
      logits_[token] = 5 - 10 * distance * distance / (1 + distance);
    }
    temperature_ = 1;
    std::ranges::stable_sort(kept_,
                             [&](std::size_t a, std::size_t b) { return logits_[a] > logits_[b]; });
  }

  void mirostat_v1(const Numbers& logs, double mu) {
    if (logs.size() < 2) return;
    double products = 0;
    double squares = 0;
    for (std::size_t i = 1; i < std::min(static_cast<std::size_t>(chain_.m), logs.size()); ++i) {
      const double t = std::log(static_cast<double>(i + 1) / static_cast<double>(i));
      products += t * (logs[i - 1] - logs[i]);
      squares += t * t;
    }
    const double s = products / squares;
    const auto n = static_cast<double>(logits_.size());
    const double k = std::pow((s - 1) * std::exp2(mu) / (1 - std::pow(n, 1 - s)), 1 / s);
    if (k > 1.5 && k < n) note(k, std::round(k), 1e-7 * k);
    if (s == 0) note(std::exp2(mu), n - 1, 1e-7);
    keep_first(static_cast<std::size_t>(std::clamp(std::floor(k), 1.0, n)), 1);
  }

  Numbers logits_;
  Tokens measured_;
  Tokens kept_;
  const Chain& chain_;
  double temperature_ = 1;
  bool borderline_ = false;
};

/// Logits are floats, so each edit rounds to one.
void edit(Numbers& row, const Chain& chain, const std::vector<int>& history) {
  const auto set = [&](int token, float logit) {
    double& old = row[static_cast<std::size_t>(token)];
    if (old > -INFINITY) old = std::max(logit, -std::numeric_limits<float>::max());
  };
  const auto at = [&](int token) {
    return static_cast<float>(row[static_cast<std::size_t>(token)]);
  };
  for (const auto& [token, bias] : chain.biases) {
    set(token, at(token) + bias);
    if (std::isinf(bias)) row[static_cast<std::size_t>(token)] = bias;
  }
  std::map<int, float> counts;
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (chain.penalty_window < 0 ||
        history.size() - i <= static_cast<std::size_t>(chain.penalty_window))
      ++counts[history[i]];
  }
  for (const auto& [token, count] : counts)
    set(token, (at(token) > 0 ? at(token) / 1.25F : at(token) * 1.25F) - (count * 0.25F + 0.5F));

  std::map<int, int> longest;
  for (std::size_t i = 0; chain.dry && i < history.size(); ++i) {
    std::size_t length = 0;
    while (length < i && history[i - 1 - length] == history[history.size() - 1 - length] &&
           history[i - 1 - length] != breaker)
      ++length;
    longest[history[i]] = std::max(longest[history[i]], static_cast<int>(length));
  }
  for (const auto& [token, length] : longest) {
    if (length >= 2 && token != breaker) set(token, at(token) - std::ldexp(0.75F, length - 2));
  }
}

}  // namespace

std::optional<Result> run(const Chain& chain, double mu, const std::vector<float>& logits,
                          const std::vector<bool>& allowed, const std::vector<int>& history) {
  Numbers row(logits.begin(), logits.end());
  for (std::size_t i = 0; i < allowed.size(); ++i) {
    if (!allowed[i]) row[i] = -INFINITY;
  }
  if (std::ranges::any_of(row, [](double logit) { return std::isnan(logit); })) return std::nullopt;
  if (std::ranges::count(row, INFINITY) > 0) {
    for (double& logit : row) logit = logit == INFINITY ? 0 : -INFINITY;
  }
  const Step model(row, chain);
  edit(row, chain, history);
  Step step(row, chain);
  if (step.kept() == 0) return std::nullopt;
  for (const Link& link : chain.links) step.apply(link.name, link.value);
  const Numbers received = step.by_token();
  step.control(mu);
  return Result{model.by_token(),
                received,
                step.by_token(),
                static_cast<int>(model.kept()),
                static_cast<int>(step.kept()),
                step.borderline()};
}

double next_mu(const Chain& chain, double mu, const Result& result, int token, double sum,
               double count) {
  if (result.allowed == 1) return mu;
  if (chain.controller == "adaptive_p") {
    const double chosen = std::exp(result.received[static_cast<std::size_t>(token)]);
    const double mean = (chosen + adaptive_decay * sum) / (1 + adaptive_decay * count);
    return std::clamp(2 * adaptive_target - mean, 0.0, 1.0);
  }
  const double sampled = result.sampled[static_cast<std::size_t>(token)];
  const double log = chain.sampled_feedback && sampled > -INFINITY
                         ? sampled
                         : result.model[static_cast<std::size_t>(token)];
  const double miss = -log / std::numbers::ln2 - chain.tau;
  if (chain.controller == "cruise") {
    const auto correction = [&](double summed_miss, double steps) {
      return chain.eta * ((steps + 104) / (steps + 24) + std::max(40 - steps, 0.0) / 8) *
             (summed_miss + std::pow(summed_miss, 3) / 576);
    };
    const auto bounded = [](double value) {
      return std::clamp(value, 3.5e-4, 3.5 + 7 * std::log(3));
    };
    const double level = bounded(mu + correction(sum, count));
    return bounded(level + (bounded(mu) - level) / std::min(count + 32, 128.0)) -
           correction(std::clamp(sum + miss, -64.0, 64.0), count + 1);
  }
  const double next = mu - chain.eta * miss;
  return chain.controller == "thermostat" ? std::min(next, max_surprise + 40) : next;
}

}  // namespace reference
