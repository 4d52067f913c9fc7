// Continuous batching: requests with their own configs and lengths share four slots.

#include "toy_model.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/batch_sampler.hpp>

#include <cstdio>
#include <deque>
#include <map>
#include <string>

struct Job {
  std::string yaml;
  int length;
  std::vector<tauloop::Token> tokens{1, 2, 3};
  double bits = 0;
};

int main() {
  constexpr int slots = 4;
  tauloop::BatchSampler batch({.vocab_size = vocab_size, .slots = slots});
  std::deque<Job> waiting;
  for (int tau = 2; tau <= 8; ++tau)
    waiting.push_back(
        {"controller: {type: thermostat, tau: " + std::to_string(tau) + "}", 500 * tau});

  std::map<int, Job> running;
  while (!waiting.empty() || !running.empty()) {
    for (int slot = 0; slot < slots && !waiting.empty(); ++slot) {
      if (running.contains(slot)) continue;
      const Job& job = running[slot] = waiting.front();
      waiting.pop_front();
      const auto config = tauloop::Config::parse(job.yaml);
      batch.join(slot, {.pipeline = config.pipeline(), .seed = {7}, .history = job.tokens});
    }

    std::vector<tauloop::BatchRow> rows;
    std::vector<float> logits;
    for (const auto& [slot, job] : running) {
      rows.push_back({slot});
      const std::vector<float> row = next_logits(job.tokens.back());
      logits.insert(logits.end(), row.begin(), row.end());
    }
    const auto results = batch.sample(
        rows, {logits.data(), tauloop::Dtype::float32, static_cast<int>(rows.size()), vocab_size});

    for (std::size_t row = 0; row < rows.size(); ++row) {
      Job& job = running[rows[row].slot];
      const tauloop::RowResult& result = results[row];
      if (result.status == tauloop::RowStatus::ok) {  // A bad row ends its own request alone.
        job.tokens.push_back(result.step.token);
        job.bits += result.step.surprise_bits;
        if (result.length < job.length) continue;
      }
      std::printf("%s: %.1f bits a token\n", job.yaml.c_str(), job.bits / (job.length - 3));
      batch.leave(rows[row].slot);
      running.erase(rows[row].slot);
    }
  }
}
