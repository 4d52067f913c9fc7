#include "evaluator.hpp"

#include <tauloop/internal/batch_backend.hpp>
#include <tauloop/internal/philox.hpp>
#include <tauloop/internal/thread_pool.hpp>

#include <algorithm>
#include <deque>
#include <vector>

namespace tauloop::internal {
namespace {

/// Spreads a batch's rows over threads, each with an evaluator of its own. A pass ends before `run`
/// returns, so there is nothing to fetch or wait for.
class CpuBackend final : public BatchBackend {
 public:
  explicit CpuBackend(const BatchOptions& options)
      : vocab_size_(static_cast<std::size_t>(options.vocab_size)),
        logprobs_(static_cast<std::size_t>(options.logprobs)),
        pool_(options.threads),
        phases_(static_cast<std::size_t>(options.phases)) {
    for (int thread = 0; thread < pool_.threads(); ++thread) {
      evaluators_.emplace_back(options.vocab_size);
    }
    for (Phase& phase : phases_) {
      phase.outcomes.resize(static_cast<std::size_t>(options.slots));
      phase.entropies.resize(phase.outcomes.size());
      phase.errors.resize(phase.outcomes.size());
      phase.logprobs.resize(phase.outcomes.size() * logprobs_);
    }
  }

  void admit(ActiveRequest& /*active*/) override {}

  void setup(int phase, std::uint64_t setup_id, std::span<const Job> jobs,
             Stream /*stream*/) override {
    at(phase).setup_id = setup_id;
    at(phase).jobs = jobs;
  }

  void run(int number, const Pass& pass, Stream /*stream*/) override {
    Phase& phase = at(number);
    pool_.for_each(static_cast<std::size_t>(pass.logits.rows), [&](std::size_t row, int thread) {
      Outcome& outcome = phase.outcomes[row];
      outcome = {};
      outcome.setup_id = phase.setup_id;
      if (row < phase.jobs.size() && phase.jobs[row].active && !phase.jobs[row].active->left) {
        try {
          run_row(evaluators_[static_cast<std::size_t>(thread)], phase, pass, row);
        } catch (const RowError& error) {
          outcome.status = error.status();
        } catch (...) {
          outcome.status = RowStatus::failed;
          phase.errors[row] = std::current_exception();
        }
      }
      const bool ok = outcome.status == RowStatus::ok;
      if (pass.out.tokens != nullptr) pass.out.tokens[row] = ok ? outcome.step.token : -1;
      if (pass.out.lengths != nullptr) pass.out.lengths[row] = ok ? outcome.state.length : -1;
    });
  }

  void fetch(int /*phase*/, Stream /*stream*/) override {}

  Results wait(int phase) override {
    return {at(phase).outcomes.data(), at(phase).logprobs.data(), at(phase).entropies.data(),
            at(phase).errors.data()};
  }

 private:
  struct Phase {
    std::uint64_t setup_id = 0;
    std::span<const Job> jobs;
    std::vector<Outcome> outcomes;
    std::vector<Logprob> logprobs;
    std::vector<double> entropies;
    std::vector<std::exception_ptr> errors;
  };

  Phase& at(int phase) { return phases_[static_cast<std::size_t>(phase)]; }

  void run_row(Evaluator& evaluator, Phase& phase, const Pass& pass, std::size_t row) const {
    const Job& job = phase.jobs[row];
    ActiveRequest& active = *job.active;
    const Request& request = active.request;
    Sequence& sequence = active.sequence;
    const SequenceState& state = sequence.state();
    Outcome& outcome = phase.outcomes[row];
    if (state.length >= active.max_length) {
      outcome.status = RowStatus::full;
      return;
    }

    const BatchLogits& rows = pass.logits;
    const Logits logits = Logits(rows.data, 0, rows.dtype).slice(row * rows.stride, vocab_size_);
    const Mask mask = job.masked && rows.masks != nullptr
                          ? Mask(rows.masks + row * rows.mask_stride, rows.mask_stride)
                          : Mask();
    if (job.new_tau) {
      job.new_tau->apply_after(active.applied_tau,
                               [&](double tau, Mu mu) { sequence.set_tau(tau, mu); });
      active.applied_tau = std::max(active.applied_tau, job.new_tau->serial);
    }
    evaluator.prepare(sequence, logits, mask);
    const std::span<Logprob> logprobs =
        std::span(phase.logprobs)
            .subspan(row * logprobs_, static_cast<std::size_t>(request.logprobs));
    outcome.logprob_count =
        static_cast<std::int32_t>(evaluator.top_logprobs(request.logprobs_of, logprobs));
    if (request.entropy) phase.entropies[row] = evaluator.survivor_entropy_bits();

    if (pass.filtered != nullptr) {
      evaluator.filtered_logits({pass.filtered + row * pass.filtered_stride, vocab_size_});
      outcome.step = evaluator.describe(no_token, request.statistics, state);
    } else {
      const Token token = pass.accepted != nullptr
                              ? pass.accepted[row]
                              : evaluator.draw(random_bits(state.seed, state.step));
      evaluator.require_allowed(token);
      outcome.committed = job.commit;
      outcome.step = job.commit ? evaluator.accept(token, request.statistics, sequence)
                                : evaluator.describe(token, request.statistics, state);
    }
    outcome.state = state;
    outcome.status = RowStatus::ok;
  }

  std::size_t vocab_size_;
  std::size_t logprobs_;
  ThreadPool pool_;
  std::deque<Evaluator> evaluators_;
  std::vector<Phase> phases_;
};

}  // namespace

std::unique_ptr<BatchBackend> make_cpu_backend(const BatchOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace tauloop::internal
