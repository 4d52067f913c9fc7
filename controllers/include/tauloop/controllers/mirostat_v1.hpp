#pragma once

#include <tauloop/controllers/mu_controller.hpp>
#include <tauloop/core/numerics.hpp>

#include <vector>

namespace tauloop {

/// The least-squares Zipf exponent s = sum(t_i b_i) / sum(t_i^2), with t_i = ln((i + 1) / i) and
/// b_i = ln(p_i / p_(i+1)). Terms are added in rank order, so every back end gets the same bits.
class ZipfFit {
 public:
  /// t_i, for a rank from 1.
  TAULOOP_PORTABLE static double weight(int rank) {
    return numerics::log2((rank + 1.0) / rank) * numerics::ln_2;
  }

  /// Adds the ranks i and i + 1. A log ratio of probabilities is a difference of logits.
  TAULOOP_PORTABLE void add(double weight, float logit, float next_logit) {
    products_ += weight * (static_cast<double>(logit) - next_logit);
    squares_ += weight * weight;
  }

  /// The same for a fit of one term that was made apart, so that terms can be made in parallel.
  TAULOOP_PORTABLE void add(const ZipfFit& term) {
    products_ += term.products_;
    squares_ += term.squares_;
  }

  TAULOOP_PORTABLE double exponent(double temperature) const {
    return squares_ > 0 ? products_ / squares_ / temperature : 0;
  }

 private:
  double products_ = 0;
  double squares_ = 0;
};

/// Fits a Zipf law to the top `m` tokens, and keeps the k that would give that law a surprise of
/// mu. Basu et al., "Mirostat: A Neural Text Decoding Algorithm that Directly Controls Perplexity",
/// ICLR 2021.
class MirostatV1 final : public MuController {
 public:
  static constexpr int default_m = 100;

  explicit MirostatV1(const MuOptions& options = {}, int m = default_m);

  std::string_view name() const override { return "mirostat_v1"; }
  void apply(Candidates& candidates, const ControlState& state) const override;
  void lower(internal::Lowering& lowering) const override;

  int m() const { return static_cast<int>(weights_.size()) + 1; }

  /// k = ((s - 1) 2^mu / (1 - N^(1-s)))^(1/s), rounded down and held within 1..N. It is computed in
  /// the log domain, where 2^mu cannot overflow.
  TAULOOP_PORTABLE static Cut cut(double mu, double s, int vocab_size) {
    if (vocab_size < 2) return Cut::first(1);
    const double n = vocab_size;
    const double ln_n = numerics::log2(n) * numerics::ln_2;
    double log2_k = 0;
    if (s < 1e-9) {
      // To first order in s: all or one, unless 2^mu is exactly N - 1.
      const double excess = mu - numerics::log2(n - 1);
      log2_k = excess / numerics::max(s, 1e-300) + (n * ln_n / (n - 1) - 1) * numerics::log2_e;
    } else {
      const double u = (s - 1) * ln_n;
      const double ratio = u > -1e-5 && u < 1e-5  // The formula is 0/0 at s = 1.
                               ? (1 + u / 2) / ln_n
                               : (s - 1) / (1 - numerics::exp2(-u * numerics::log2_e));
      log2_k = (mu + numerics::log2(ratio)) / s;
    }
    return Cut::first(static_cast<int>(numerics::clamp(numerics::exp2(log2_k), 1.0, n)));
  }

 private:
  std::vector<double> weights_;
};

}  // namespace tauloop
