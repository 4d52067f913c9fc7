#pragma once

#include "kernel/prefixes.cuh"

#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/internal/cutting.hpp>
#include <tauloop/internal/philox.hpp>

namespace tauloop::gpu {

/// What a step needs of the model distribution, which is taken before any edits. In shared memory.
struct ModelFigures {
  Mass mass;
  float top;
  unsigned allowed;
  int logprobs;
};

/// One block takes a surveyed row through the chain to its token, as the CPU's Evaluator does. All
/// its threads follow the same path with the same numbers, and thread 0 writes the results.
class StepRunner {
 public:
  /// `record` is the block's copy, in shared memory.
  __device__ StepRunner(const Launch& launch, const Survey& survey, Record& record,
                        ModelFigures& model)
      : launch_(launch),
        row_(survey.row),
        survey_(survey),
        record_(record),
        model_(model),
        plan_(record.plan),
        prefixes_(record.plan, survey) {}

  /// For the survey of the unedited row.
  __device__ __forceinline__ void measure_model() {
    const bool logprobs = plan_.logprobs > 0 && plan_.logprobs_of == Distribution::model;
    const bool fed = plan_.control != Plan::Control::none &&
                     (plan_.feedback == Distribution::model || launch_.pass.accepted != nullptr);
    Prefixes::Tally all{Mass{1} << internal::mass_bits, survey_.allowed};
    if (plan_.statistics || fed || logprobs || row_.infinite)
      all = prefixes_.tally(internal::uncut, internal::scale_of(1));
    const int written = logprobs ? write_logprobs(internal::uncut, 1, all.mass) : 0;
    if (threadIdx.x == 0) model_ = {all.mass, prefixes_.top_logit(), all.count, written};
    __syncthreads();
  }

  /// Fills in the outcome's step and moves the record, unless it returns an error.
  __device__ __forceinline__ RowStatus run(bool commit, internal::Outcome& outcome) {
    const internal::Pass& pass = launch_.pass;
    if (pass.accepted != nullptr &&
        row_.unedited_logit(pass.accepted[blockIdx.y]) == internal::minus_infinity())
      return RowStatus::bad_token;

    run_chain(outcome.step.temperature);
    const Prefixes::Tally kept = prefixes_.tally(kept_, internal::scale_of(temperature_));
    const int logprobs = plan_.logprobs_of == Distribution::sampled
                             ? write_logprobs(kept_, temperature_, kept.mass)
                             : model_.logprobs;
    Token token = pass.accepted != nullptr ? pass.accepted[blockIdx.y] : no_token;
    if (pass.filtered != nullptr) {
      write_filtered(pass.filtered + blockIdx.y * pass.filtered_stride);
    } else if (pass.accepted == nullptr) {
      const SequenceState& state = record_.state;
      token = prefixes_.draw(
          kept_, internal::scale_of(temperature_),
          internal::scale_bits(internal::random_bits(state.seed, state.step), kept.mass));
    }
    __syncthreads();  // Everyone has read the record.
    if (threadIdx.x == 0) {
      outcome.logprob_count = logprobs;
      outcome.forced = model_.allowed == 1;
      conclude(token, kept, commit, outcome.step);
    }
    return RowStatus::ok;
  }

 private:
  __device__ __forceinline__ void run_chain(double& reported_heat) {
    const int links = plan_.operation_count + (plan_.control != Plan::Control::none ? 1 : 0);
    bool greedy = false;
    if (threadIdx.x == 0) reported_heat = numerics::not_a_number();
#pragma unroll 1
    for (int link = 0; link < links; ++link) {
      const bool stage = link < plan_.operation_count;
      const double further = stage ? plan_.operations[link].temperature : 1;
      if (further == 0) {
        kept_ = prefixes_.top();
        greedy = true;
      } else {
        temperature_ = internal::heated(temperature_, further);
      }
      const Key measured = plan_.compose == Compose::sequential || greedy ? kept_ : internal::uncut;
      double heat = 1;
      if (!stage && plan_.control == Plan::Control::thermostat) {
        heat = plan_.heat.temperature(mu(), internal::top_surprise(prefixes_.mass(
                                                measured, internal::scale_of(temperature_))));
        if (threadIdx.x == 0) reported_heat = heat;
      }
      if (!stage && plan_.control == Plan::Control::cruise) {
        heat = plan_.cruise.temperature(mu());
        if (threadIdx.x == 0) reported_heat = heat;
      }
      if (kept_ != prefixes_.top()) {
        Key edge =
            internal::edge_of(stage ? plan_.operations[link].cut : controller_cut(measured, heat),
                              prefixes_, measured, kept_, temperature_);
        if (stage && plan_.operations[link].cut.at_least > 1) {
          edge = numerics::min(
              edge, prefixes_.rank_edge(internal::rank_target(plan_.operations[link].cut.at_least),
                                        kept_));
        }
        kept_ = numerics::clamp(edge, kept_, prefixes_.top());
      }
      temperature_ = internal::heated(temperature_, heat);
    }
  }

  __device__ double mu() const { return record_.state.control.mu; }

  __device__ __forceinline__ Cut controller_cut(Key measured, double heat) const {
    if (plan_.control == Plan::Control::cruise) return plan_.cruise.cut(heat);
    if (plan_.control == Plan::Control::mirostat_v2) return MirostatV2::cut(mu());
    if (plan_.control == Plan::Control::thermostat) return plan_.heat.cut(mu());
    __shared__ double weights[Prefixes::ranked_at_once];
    ZipfFit fit;
    float previous = 0;
    prefixes_.in_order(plan_.m, measured, [&](int first, const Key* keys, int count) {
      const int rank = first + static_cast<int>(threadIdx.x);
      if (rank > 0 && rank < first + count) weights[threadIdx.x] = ZipfFit::weight(rank);
      __syncthreads();
      for (int i = 0; threadIdx.x == 0 && i < count; ++i) {
        const float logit = internal::logit_of(keys[i]);
        if (first + i > 0) fit.add(weights[i], previous, logit);
        previous = logit;
      }
    });
    Cut cut;
    if (threadIdx.x == 0) cut = MirostatV1::cut(mu(), fit.exponent(temperature_), row_.size);
    return broadcast(threadIdx.x == 0, cut);
  }

  __device__ __forceinline__ void conclude(Token token, Prefixes::Tally kept, bool commit,
                                           Step& step) {
    const float logit = row_.logit(token);
    const bool survived = token != no_token && internal::key_of(logit, token) >= kept_;
    const double model_bits = internal::gap_of(row_.unedited_logit(token), model_.top, 1) +
                              internal::top_surprise(model_.mass);
    const double sampled_bits =
        survived ? surprise_of(logit, temperature_, kept.mass) : numerics::infinity();
    SequenceState& state = record_.state;
    const bool controlled = plan_.control != Plan::Control::none;
    if (commit) {
      const double fed =
          plan_.feedback == Distribution::sampled && survived ? sampled_bits : model_bits;
      if (plan_.control == Plan::Control::cruise && model_.allowed > 1) {
        plan_.cruise.update(state.control, fed);
      } else if (controlled && model_.allowed > 1) {
        plan_.law.update(state.control, fed);
      }
      ++state.step;
      ++record_.state.length;
    }
    const double unknown = numerics::not_a_number();
    const bool figures = plan_.statistics && token != no_token;
    step = {token,
            plan_.statistics ? static_cast<std::int32_t>(kept.count) : 0,
            figures ? model_bits : unknown,
            figures ? sampled_bits : unknown,
            controlled ? mu() : unknown,
            state.control.unreachable,
            step.temperature};
  }

  __device__ double surprise_of(float logit, double temperature, Mass total) const {
    return internal::gap_of(logit, prefixes_.top_logit(), temperature) +
           internal::top_surprise(total);
  }

  __device__ __forceinline__ int write_logprobs(Key edge, double temperature, Mass total) const {
    int written = 0;
    prefixes_.in_order(plan_.logprobs, edge, [&](int first, const Key* keys, int count) {
      written = first + count;
      if (static_cast<int>(threadIdx.x) >= count) return;
      const Key key = keys[threadIdx.x];
      launch_.logprobs[blockIdx.y * launch_.logprob_stride + first + threadIdx.x] = {
          internal::token_of(key),
          internal::logprob_of(surprise_of(internal::logit_of(key), temperature, total))};
    });
    return written;
  }

  __device__ __forceinline__ void write_filtered(float* out) const {
#pragma unroll 1
    for (auto token = static_cast<Token>(threadIdx.x); token < row_.size; token += block_threads) {
      const float logit = row_.logit(token);
      out[token] = internal::key_of(logit, token) >= kept_
                       ? internal::filtered_logit(logit, prefixes_.top_logit(), temperature_)
                       : internal::minus_infinity();
    }
  }

  const Launch& launch_;
  const Reader& row_;
  const Survey& survey_;
  Record& record_;
  ModelFigures& model_;
  const Plan& plan_;
  const Prefixes prefixes_;
  Key kept_ = internal::uncut;
  double temperature_ = 1;
};

}  // namespace tauloop::gpu
