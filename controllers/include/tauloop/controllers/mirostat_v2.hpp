#pragma once

#include <tauloop/controllers/mu_controller.hpp>

namespace tauloop {

/// Keeps the tokens whose surprise is at most mu.
/// Basu et al., "Mirostat: A Neural Text Decoding Algorithm that Directly Controls Perplexity",
/// ICLR 2021.
class MirostatV2 final : public MuController {
 public:
  explicit MirostatV2(const MuOptions& options = {}) : MuController(options) {}

  std::string_view name() const override { return "mirostat_v2"; }
  void apply(Candidates& candidates, const ControlState& state) const override;
  void lower(internal::Lowering& lowering) const override;

  TAULOOP_PORTABLE static Cut cut(double mu) { return Cut::surprise(mu); }
};

}  // namespace tauloop
