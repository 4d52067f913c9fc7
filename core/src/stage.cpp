#include <tauloop/core/stage.hpp>

#include <tauloop/internal/lowering.hpp>

namespace tauloop {

void PlainStage::lower(internal::Lowering& lowering) const { lowering.cut(operation_); }

}  // namespace tauloop
