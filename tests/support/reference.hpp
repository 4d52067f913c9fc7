#pragma once

// The sampler as the manual states it: double precision, a full sort, and no code shared with the
// library.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace reference {

/// DRY's one breaker, and the thermostat's cut.
inline constexpr int breaker = 0;
inline constexpr double max_surprise = 6;

inline constexpr double adaptive_target = 0.3;
inline constexpr double adaptive_decay = 0.8;

/// `xtc` always fires, at this threshold; `dynamic_temperature` runs from this value to one more.
struct Link {
  std::string name;
  double value;
};

struct Chain {
  std::vector<Link> links = {};
  bool sequential = false;
  std::string controller = {};  ///< Empty for none.
  double tau = 3;
  double eta = 1;
  int m = 100;
  bool sampled_feedback = false;
  int min_keep = 1;
  std::vector<std::pair<int, float>> biases = {};
  int penalty_window = 0;  ///< With repeat 1.25, frequency 0.25 and presence 0.5.
  bool dry = false;        ///< With multiplier 0.75 and base 2.
};

struct Result {
  std::vector<double> model;     ///< Natural log-probabilities; -inf for a token that is out.
  std::vector<double> received;  ///< Likewise, as the controller finds them.
  std::vector<double> sampled;   ///< Likewise.
  int allowed = 0;
  int kept = 0;
  bool borderline = false;  ///< Some token was within rounding error of a threshold.
};

/// Nothing for a bad row. An empty `allowed` allows every token.
std::optional<Result> run(const Chain& chain, double mu, const std::vector<float>& logits,
                          const std::vector<bool>& allowed = {},
                          const std::vector<int>& history = {});

/// The last two are what a controller remembers: for cruise the summed miss and the steps, and for
/// adaptive-p the decayed sum of the chosen tokens' probabilities and their decayed number.
double next_mu(const Chain& chain, double mu, const Result& result, int token, double sum,
               double count);

}  // namespace reference
