#pragma once

// The passes over the whole row. The first finds the top token and gathers the candidates; a second
// sums the row's mass, and runs only for a request that needs it. A row may be split over blocks.

#include "kernel/collective.cuh"
#include "kernel/reader.cuh"

namespace tauloop::gpu {

using internal::Key;
using internal::Mass;

/// Stricter than any edge.
inline constexpr Key no_edge = ~Key{0};

/// What the passes leave in shared memory.
struct Survey {
  Reader row;
  Key top;
  Key list_edge;  ///< The list holds every token from here up, in no order.
  Mass masses[2];
  unsigned allowed;
  unsigned nan;
  unsigned list_size;
  Key list[candidate_capacity];
};

class Surveyor {
 public:
  __device__ Surveyor(const Reader& row, const Plan& plan, Survey& survey, Meeting& meeting,
                      unsigned blocks)
      : row_(row), plan_(plan), survey_(survey), meeting_(meeting), blocks_(blocks) {}

  /// Returns false in all but the one block of a split row that goes on to finish it.
  __device__ bool run() {
    if (threadIdx.x == 0) survey_.list_size = 0;
    const float threshold = guess_threshold();
    Peak peak = first_pass(threshold);
    if (split() && needs_mass()) peak.top = await_top();
    Masses masses{};
    if (needs_mass() && fabsf(internal::logit_of(peak.top)) <= FLT_MAX)
      masses = second_pass(internal::logit_of(peak.top));
    if (split() && !meet(peak, masses)) return false;

    if (threadIdx.x == 0) {
      const bool infinite = internal::logit_of(peak.top) > FLT_MAX;
      const bool listed = survey_.list_size <= candidate_capacity && !infinite;
      survey_.row = row_;
      survey_.row.infinite = row_.infinite || infinite;
      survey_.top = infinite ? internal::key_of(0, internal::token_of(peak.top)) : peak.top;
      survey_.list_edge = listed ? internal::key_of(threshold, internal::last_index) : no_edge;
      survey_.masses[0] = masses.at[0];
      survey_.masses[1] = masses.at[1];
      survey_.allowed = peak.allowed;
      survey_.nan = peak.nan;
    }
    __syncthreads();
    return true;
  }

 private:
  struct Moments {
    float count;
    float sum;
    float squares;
    __device__ Moments operator+(const Moments& other) const {
      return {count + other.count, sum + other.sum, squares + other.squares};
    }
  };

  struct Peak {
    Key top;
    unsigned allowed;
    unsigned nan;
    __device__ Peak operator+(const Peak& other) const {
      return {numerics::max(top, other.top), allowed + other.allowed, nan | other.nan};
    }
  };

  struct Masses {
    Mass at[2];
    __device__ Masses operator+(const Masses& other) const {
      return {{at[0] + other.at[0], at[1] + other.at[1]}};
    }
  };

  __device__ bool split() const { return blocks_ > 1; }
  __device__ bool needs_mass() const { return plan_.mass_scales[0] != 0; }
  __device__ int slice_start(unsigned slice) const {
    return static_cast<int>(static_cast<unsigned>(row_.groups()) * slice / blocks_);
  }

  /// The logit above which a Gaussian, fitted to a sample, has `plan.candidates` tokens (as in
  /// Qrita, arXiv 2602.01518). Every block of a row gets the same bits. A bad guess costs time
  /// alone.
  __device__ float guess_threshold() const {
    if (row_.size <= plan_.candidates) {
      __syncthreads();
      return -FLT_MAX;
    }
    Group logits{};
    row_.read(static_cast<int>(threadIdx.x * static_cast<unsigned>(row_.groups()) / block_threads),
              logits);
    Moments mine{};
#pragma unroll
    for (const float logit : logits) {
      if (fabsf(logit) < 5000)
        mine = mine + Moments{1, logit, logit * logit};  // Others stand for masks.
    }
    const Moments all = block_total(mine);
    const float share =
        __fdividef(static_cast<float>(plan_.candidates) * (block_threads * group_size),
                   all.count * static_cast<float>(row_.size));
    if (!(share < 0.5F)) return -FLT_MAX;
    // The normal quantile, to 0.003 (Abramowitz and Stegun, 26.2.22).
    const float t = sqrtf(-2 * __logf(share));
    const float deviations =
        t - __fdividef(2.30753F + 0.27061F * t, 1 + t * (0.99229F + 0.04481F * t));
    const float mean = __fdividef(all.sum, all.count);
    return mean + deviations * sqrtf(fmaxf(0, __fdividef(all.squares, all.count) - mean * mean));
  }

  __device__ Peak first_pass(float threshold) {
    // Blocks that will wait for each other take slices as they come, so that they wait only for
    // slices that a running block holds, however few of them the device runs at once.
    const bool by_turns = split() && needs_mass();
    const auto take = [&] {
      return broadcast(threadIdx.x == 0,
                       threadIdx.x == 0 ? atomicAdd(&meeting_.totals.slices_taken, 1U) : 0U);
    };
    Peak peak{};
    float best = internal::minus_infinity();
    int best_group = -1;
    unsigned slices = 0;
    for (unsigned slice = by_turns ? take() : blockIdx.x; slice < blocks_;
         slice = by_turns ? take() : blocks_) {
      ++slices;
      row_.stream(slice_start(slice), slice_start(slice + 1), [&](int group, const Group& logits) {
        // A finite sum shows at one instruction a logit that none is masked or NaN.
        float sum = logits[0];
#pragma unroll
        for (int i = 1; i < group_size; ++i) sum += logits[i];
        peak.allowed += group_size;
        if (!(fabsf(sum) <= FLT_MAX)) {
#pragma unroll
          for (const float logit : logits) {
            peak.allowed -= logit > internal::minus_infinity() ? 0 : 1;
            if (logit != logit) peak.nan = 1;
          }
        }
        const float highest = highest_of(logits);
        if (highest > best) {  // A thread's groups ascend, so the first of equals stays.
          best = highest;
          best_group = group;
        }
        if (highest >= threshold) gather(group, logits, threshold);
      });
    }
    if (best_group >= 0) {
      Token token = row_.first_of(best_group);
      while (row_.logit(token) != best) ++token;
      peak.top = internal::key_of(best, token);
    }
    peak = block_total(peak);
    if (split()) publish(peak, slices);
    return peak;
  }

  __device__ void gather(int group, const Group& logits, float threshold) {
    unsigned count = 0;
#pragma unroll
    for (const float logit : logits) count += logit >= threshold ? 1 : 0;
    unsigned place = atomicAdd(&survey_.list_size, count);
    if (place + count > candidate_capacity) return;
#pragma unroll
    for (int i = 0; i < group_size; ++i) {
      if (logits[i] >= threshold)
        survey_.list[place++] = internal::key_of(logits[i], row_.first_of(group) + i);
    }
  }

  __device__ Masses second_pass(float top) const {
    const float first = plan_.mass_scales[0];
    const float second = plan_.mass_scales[1];
    Masses masses{};
    row_.stream(slice_start(blockIdx.x), slice_start(blockIdx.x + 1),
                [&](int /*group*/, const Group& logits) {
#pragma unroll
                  for (const float logit : logits)
                    masses.at[0] += internal::mass_of(logit, top, first);
                  if (second == 0) return;
#pragma unroll
                  for (const float logit : logits)
                    masses.at[1] += internal::mass_of(logit, top, second);
                });
    return block_total(masses);
  }

  /// Adds this block's first pass to the meeting.
  __device__ void publish(const Peak& peak, unsigned slices) {
    Meeting::Totals& totals = meeting_.totals;
    const unsigned size = survey_.list_size;
    unsigned place = 0;
    if (threadIdx.x == 0) {
      atomicMax(&totals.top, static_cast<unsigned long long>(peak.top));
      atomicAdd(&totals.allowed, peak.allowed);
      atomicAdd(&totals.nan, peak.nan);
      place = atomicAdd(&totals.candidates, size);
      __threadfence();
      atomicAdd(&totals.slices_done, slices);
    }
    place = broadcast(threadIdx.x == 0, place);
    if (place + size > candidate_capacity) return;
    for (unsigned i = threadIdx.x; i < size; i += block_threads)
      meeting_.candidates[place + i] = survey_.list[i];
  }

  /// A mass is relative to the true maximum, so the second pass waits for the whole first one.
  __device__ Key await_top() const {
    const volatile Meeting::Totals& totals = meeting_.totals;
    Key top = 0;
    if (threadIdx.x == 0) {
      while (totals.slices_done != blocks_) __nanosleep(20);
      __threadfence();
      top = totals.top;
    }
    return broadcast(threadIdx.x == 0, top);
  }

  /// The last block to arrive takes everyone's results, and clears the meeting for the next launch.
  __device__ bool meet(Peak& peak, Masses& masses) {
    __threadfence();
    __syncthreads();
    unsigned earlier = 0;
    if (threadIdx.x == 0) {
      atomicAdd(&meeting_.totals.masses[0], static_cast<unsigned long long>(masses.at[0]));
      atomicAdd(&meeting_.totals.masses[1], static_cast<unsigned long long>(masses.at[1]));
      __threadfence();
      earlier = atomicAdd(&meeting_.totals.arrived, 1U);
      __threadfence();
    }
    if (broadcast(threadIdx.x == 0, earlier) != blocks_ - 1) return false;

    const volatile Meeting& all = meeting_;
    peak = {all.totals.top, all.totals.allowed, all.totals.nan};
    masses = {{all.totals.masses[0], all.totals.masses[1]}};
    const unsigned size = all.totals.candidates;
    for (unsigned i = threadIdx.x; i < size && size <= candidate_capacity; i += block_threads)
      survey_.list[i] = all.candidates[i];
    __syncthreads();
    if (threadIdx.x == 0) {
      survey_.list_size = size;
      meeting_.totals = {};
    }
    return true;
  }

  const Reader& row_;
  const Plan& plan_;
  Survey& survey_;
  Meeting& meeting_;
  unsigned blocks_;  ///< That share the row.
};

}  // namespace tauloop::gpu
