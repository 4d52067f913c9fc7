#include <tauloop/controllers/mirostat_v1.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/lowering.hpp>

namespace tauloop {

MirostatV1::MirostatV1(const MuOptions& options, int m) : MuController(options) {
  require_range("m", m, 2, max_vocab_size);
  for (int rank = 1; rank < m; ++rank) weights_.push_back(ZipfFit::weight(rank));
}

std::vector<double> MirostatV1::settings() const {
  std::vector<double> all = MuController::settings();
  all.push_back(m());
  return all;
}

void MirostatV1::apply(Candidates& candidates, const ControlState& state) const {
  const std::span<const Candidate> top = candidates.top(m());
  ZipfFit fit;
  for (std::size_t i = 1; i < top.size(); ++i) {
    fit.add(weights_[i - 1], top[i - 1].logit, top[i].logit);
  }
  candidates.cut(cut(state.mu, fit.exponent(candidates.temperature()), candidates.vocab_size()));
}

void MirostatV1::lower(internal::Lowering& lowering) const { lowering.mirostat_v1(law(), m()); }

}  // namespace tauloop
