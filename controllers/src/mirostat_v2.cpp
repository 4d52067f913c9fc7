#include <tauloop/controllers/mirostat_v2.hpp>

#include <tauloop/internal/lowering.hpp>

namespace tauloop {

void MirostatV2::apply(Candidates& candidates, const ControlState& state) const {
  candidates.cut(cut(state.mu));
}

void MirostatV2::lower(internal::Lowering& lowering) const { lowering.mirostat_v2(law()); }

}  // namespace tauloop
