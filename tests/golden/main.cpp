// Pins the tokens and the last mu that fixed logits and seeds give, on every machine and in every
// release. It needs no test framework, so that it cross-compiles.
// Usage: golden FILE compares with the file; golden alone prints the lines.

#include "../support/looping.hpp"

#include <tauloop/controllers/adaptive_p.hpp>
#include <tauloop/controllers/cruise.hpp>
#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/mirostat_v2.hpp>
#include <tauloop/controllers/thermostat.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/filters/dry.hpp>
#include <tauloop/filters/dynamic_temperature.hpp>
#include <tauloop/filters/epsilon_cutoff.hpp>
#include <tauloop/filters/eta_cutoff.hpp>
#include <tauloop/filters/keep_quotes.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/filters/loop_guard.hpp>
#include <tauloop/filters/min_p.hpp>
#include <tauloop/filters/no_repeat_ngram.hpp>
#include <tauloop/filters/p_less.hpp>
#include <tauloop/filters/penalties.hpp>
#include <tauloop/filters/temperature.hpp>
#include <tauloop/filters/top_a.hpp>
#include <tauloop/filters/top_h.hpp>
#include <tauloop/filters/top_k.hpp>
#include <tauloop/filters/top_n_sigma.hpp>
#include <tauloop/filters/top_p.hpp>
#include <tauloop/filters/typical.hpp>
#include <tauloop/filters/xtc.hpp>

#include <algorithm>
#include <bit>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

namespace {

using namespace tauloop;

template <class Made, class... Arguments>
std::shared_ptr<const Made> a(Arguments... arguments) {
  return std::make_shared<Made>(arguments...);
}

std::vector<std::pair<std::string, Pipeline>> chains() {
  using Stages = Pipeline::Stages;
  const Compose sequential = Compose::sequential;
  return {{"plain", {}},
          {"greedy", Pipeline({a<Temperature>(0.0)})},
          {"top_k", Pipeline({a<TopK>(40)})},
          {"top_k_many", Pipeline({a<Temperature>(3.0), a<TopK>(2000)})},
          {"top_p", Pipeline({a<TopP>(0.95)})},
          {"min_p", Pipeline({a<MinP>(0.05)})},
          {"chain", Pipeline({a<TopK>(40), a<TopP>(0.95), a<MinP>(0.05), a<Temperature>(0.8)},
                             nullptr, sequential)},
          {"cutoffs",
           Pipeline({a<TopNSigma>(5.0), a<TopA>(0.1), a<EpsilonCutoff>(1e-4), a<EtaCutoff>(1e-3)})},
          {"no_prefix",
           Pipeline({a<DynamicTemperature>(0.5, 1.5, 1.0), a<Typical>(0.9), a<Xtc>(0.5, 0.1)},
                    nullptr, sequential)},
          {"edits",
           Pipeline({a<LogitBias>(Biases{{1, 9.0}}), a<Penalties>(PenaltyLaw{1.1F, 0.2F, 0.3F}, 64),
                     a<Dry>(DryOptions{0.8, 1.75, 1}), a<TopK>(3)})},
          {"mirostat_v1", Pipeline(Stages{}, a<MirostatV1>(MuOptions{}))},
          {"mirostat_v2", Pipeline(Stages{}, a<MirostatV2>(MuOptions{}))},
          {"sampled_feedback",
           Pipeline(Stages{}, a<MirostatV2>(MuOptions{5, 0.1, Distribution::sampled}))},
          {"thermostat", Pipeline(Stages{}, a<Thermostat>(MuOptions{12}))},
          {"adaptive_p", Pipeline({a<MinP>(0.001)}, a<AdaptiveP>(0.2, 0.9))},
          {"cruise", Pipeline(Stages{}, a<Cruise>(CruiseOptions{6}))},
          {"schedule", Pipeline(Stages{}, a<Cruise>()).with_targets({.schedule = {{7, 9}}})},
          {"p_less", Pipeline({a<PLess>()})},
          {"top_h", Pipeline({a<TopH>(0.6)})}};
}

/// Made from integers, since the standard fixes mt19937 but not its distributions. The tail is
/// exponential, and the 16-bit types have many ties.
struct Row {
  Row(std::size_t size, unsigned seed)
      : floats(size), bfloats(size), halves(size), mask(mask_words(size)) {
    std::mt19937 random(seed);
    for (std::size_t i = 0; i < size; ++i) {
      const auto bits = static_cast<std::uint32_t>(random());
      const auto steps =
          static_cast<std::uint32_t>(std::countl_zero(bits | 1)) * 4096 + bits % 4096;
      floats[i] = static_cast<float>(steps + 1024) / 4096;
      const auto wide = std::bit_cast<std::uint32_t>(floats[i]);
      bfloats[i] = static_cast<std::uint16_t>(wide >> 16);
      halves[i] = static_cast<std::uint16_t>((wide - 0x38000000) >> 13);
    }
    for (std::uint32_t& word : mask) word = static_cast<std::uint32_t>(random());
  }

  Logits logits(unsigned kind) const {
    if (kind == 0) return floats;
    return {(kind == 1 ? halves : bfloats).data(), floats.size(), static_cast<Dtype>(kind)};
  }

  std::vector<float> floats;
  std::vector<std::uint16_t> bfloats;
  std::vector<std::uint16_t> halves;
  std::vector<std::uint32_t> mask;
};

/// Longer runs, since eight rows in turn make a loop. A star marks a step under the guard's alarm.
/// The guard's three lines may be pinned anew when it is retuned, as may those that have cruise.
void add_remedies_for_loops(std::ostream& lines) {
  std::vector<Row> rows;
  for (unsigned seed = 0; seed < 8; ++seed) rows.emplace_back(1000, seed);
  const std::vector<std::pair<const char*, std::shared_ptr<const Stage>>> remedies{
      {"loop_guard", a<LoopGuard>()},
      {"strict_loop_guard", a<LoopGuard>(LoopGuardOptions{.strict = true})},
      {"no_repeat_ngram", a<NoRepeatNgram>(4, 100)},
      {"rewinding_loop_guard", a<LoopGuard>()}};
  for (const auto& [name, remedy] : remedies) {
    const Pipeline pipeline({remedy, a<Temperature>(0.0)});
    Sampler sampler(pipeline.with_vocabulary(test::made_up_vocabulary()), 1000, {2024, 1});
    lines << name << ':';
    for (unsigned number = 0; number < 400; ++number) {
      const Step step = sampler.sample(rows[number % 8].logits(number % 8 % 3));
      lines << ' ' << step.token << (step.looping ? "*" : "");
      if (step.rewind == 0 || !std::string_view(name).starts_with("rewinding")) continue;
      lines << " back " << step.rewind;
      sampler.rewind(step.rewind);
    }
    lines << '\n';
  }
}

/// Runs that are long enough for a target to move. Every third row is one that the model is sure
/// of. All but the first line may be pinned anew when their part is retuned.
void add_targets_and_quotes(std::ostream& lines) {
  std::vector<Row> rows;
  for (unsigned seed = 0; seed < 9; ++seed) {
    rows.emplace_back(1000, seed);
    if (seed % 3 == 2) rows.back().floats[seed] = 16;
  }
  const Pipeline mirostat({}, a<MirostatV2>(MuOptions{}));
  const std::vector<Token> marker{5};
  const std::vector<std::pair<const char*, Pipeline>> pipelines{
      {"sections",
       mirostat.with_targets({.schedule = {{90, 6}}, .sections = {{marker, marker, 2}}})},
      {"auto", mirostat.with_targets({.automatic = true})},
      {"ceiling", mirostat.with_targets({.band = Band{.max = 4}})},
      {"floor",
       Pipeline({a<Temperature>(0.4)}, a<Cruise>()).with_targets({.band = Band{.min = 5}})},
      {"keep_quotes", Pipeline({a<KeepQuotes>(), a<Temperature>(0.5)})}};
  for (const auto& [name, pipeline] : pipelines) {
    Sampler sampler(pipeline, 1000, {2024, 1});
    for (const Row& row : rows) {
      const auto top =
          static_cast<Token>(std::ranges::max_element(row.floats) - row.floats.begin());
      sampler.add_prompt({&top, 1});
    }
    lines << name << ':';
    for (unsigned step = 0; step < 150; ++step)
      lines << ' ' << sampler.sample(rows[step % 9].floats).token;
    lines << " mu " << std::hexfloat << sampler.state().control.mu << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::ostringstream lines;
  for (const int size : {50, 1000, 50'257}) {
    std::vector<Row> rows;
    for (unsigned seed = 0; seed < 8; ++seed)
      rows.emplace_back(static_cast<std::size_t>(size), seed);
    for (const auto& [name, pipeline] : chains()) {
      Sampler sampler(pipeline, size, {2024, 1});
      lines << name << ' ' << size << ':';
      for (unsigned step = 0; step < 24; ++step) {
        const Row& row = rows[step % 8];
        lines
            << ' '
            << sampler.sample(row.logits(step % 3), step % 5 == 4 ? Mask(row.mask) : Mask()).token;
      }
      lines << " mu " << std::hexfloat << sampler.state().control.mu << '\n';
    }
  }
  add_remedies_for_loops(lines);
  add_targets_and_quotes(lines);
  std::ostringstream pinned;
  if (argc > 1) pinned << std::ifstream(argv[1]).rdbuf();
  if (pinned.str() != lines.str()) std::cout << lines.str();
  return argc > 1 && pinned.str() != lines.str() ? 1 : 0;
}
