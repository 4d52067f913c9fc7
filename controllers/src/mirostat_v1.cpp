#include <tauloop/controllers/mirostat_v1.hpp>

#include <tauloop/internal/controller_parameters.hpp>
#include <tauloop/internal/lowering.hpp>

namespace tauloop {

MirostatV1::MirostatV1(const MuOptions& options, int m) : MuController(options) {
  keep_setting(internal::parameters::mirostat::m, m);
  for (int rank = 1; rank < m; ++rank) weights_.push_back(ZipfFit::weight(rank));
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
