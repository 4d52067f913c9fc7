#pragma once

#include "kernel/reader.cuh"

#include <tauloop/filters/logit_bias.hpp>

namespace tauloop::gpu {

/// Fills a row's table of edited logits: bias, then penalties, then DRY, as the CPU applies them.
/// `kept` holds the request's biases and then its ring of recent tokens. `row` must be unedited.
__device__ __forceinline__ void build_edits(EditTable& table, const Reader& row,
                                            const Record& record, const Edit* kept, const Edit* dry,
                                            int dry_count) {
  const Plan& plan = record.plan;
  const int remembered = plan.biases + numerics::min(record.state.length, plan.window);
  const auto each = [](int count, auto visit) {
#pragma unroll 1
    for (auto i = static_cast<int>(threadIdx.x); i < count; i += block_threads) visit(i);
    __syncthreads();
  };
  const auto slots = static_cast<int>(table.last_slot + 1);
  each(numerics::max(slots, EditTable::group_words), [&](int i) {
    if (i < slots) table.entries[i].tag = EditTable::empty;
    if (i < EditTable::group_words) table.groups[i] = 0;
  });
  each(remembered + dry_count, [&](int i) {
    const Token token = i < remembered ? kept[i].token : dry[i - remembered].token;
    table.insert(token, row.group_of(token), i >= plan.biases && i < remembered ? 1 : 0);
  });
  each(slots, [&](int i) {
    EditTable::Entry& entry = table.entries[i];
    if (entry.tag != EditTable::empty) entry.logit = row.unedited_logit(entry.token());
  });
  const auto bias = [&](Edit edit) {
    float& logit = table.find(edit.token)->logit;
    logit = LogitBias::biased(logit, edit.bias);
  };
  each(plan.biases, [&](int i) { bias(kept[i]); });
  each(slots, [&](int i) {
    EditTable::Entry& entry = table.entries[i];
    if (entry.tag != EditTable::empty && entry.count() > 0)
      entry.logit = plan.penalty.penalised(entry.logit, entry.count());
  });
  each(dry_count, [&](int i) { bias(dry[i]); });
}

}  // namespace tauloop::gpu
