#include "support/examples.hpp"

#include <tauloop/controllers/adaptive_p.hpp>
#include <tauloop/controllers/cruise.hpp>
#include <tauloop/controllers/mirostat_v1.hpp>
#include <tauloop/controllers/mirostat_v2.hpp>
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
#include <cfloat>
#include <cmath>
#include <sstream>
#include <stdexcept>

namespace tauloop::test {
namespace {

double uniform(Random& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

Pipeline::Stages stages_of(const Links& links, int min_keep = 1, Pipeline::Stages stages = {}) {
  for (const auto& [name, value] : links) {
    const std::size_t before = stages.size();
    if (name == "temperature") stages.push_back(std::make_shared<Temperature>(value));
    if (name == "top_k") stages.push_back(std::make_shared<TopK>(static_cast<int>(value)));
    if (name == "top_p") stages.push_back(std::make_shared<TopP>(value, min_keep));
    if (name == "min_p") stages.push_back(std::make_shared<MinP>(value, min_keep));
    if (name == "top_a") stages.push_back(std::make_shared<TopA>(value, min_keep));
    if (name == "epsilon_cutoff")
      stages.push_back(std::make_shared<EpsilonCutoff>(value, min_keep));
    if (name == "eta_cutoff") stages.push_back(std::make_shared<EtaCutoff>(value, min_keep));
    if (name == "top_n_sigma") stages.push_back(std::make_shared<TopNSigma>(value, min_keep));
    if (name == "p_less") stages.push_back(std::make_shared<PLess>(min_keep));
    if (name == "top_h") stages.push_back(std::make_shared<TopH>(value, min_keep));
    if (name == "typical_p") stages.push_back(std::make_shared<Typical>(value, min_keep));
    if (name == "xtc") stages.push_back(std::make_shared<Xtc>(1, value, min_keep));
    if (name == "dynamic_temperature")
      stages.push_back(std::make_shared<DynamicTemperature>(value, value + 1));
    if (stages.size() == before) throw std::invalid_argument("there is no stage " + name);
  }
  return stages;
}

/// Rounds toward zero, and rewrites `value` as what the result holds.
std::uint16_t to_float16(float& value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return 0x7E00;
  if (std::abs(value) >= 65536) {
    value = std::copysign(INFINITY, value);
    return static_cast<std::uint16_t>(sign | 0x7C00);
  }
  const int exponent = std::max(-14, std::ilogb(value));
  const int steps = static_cast<int>(std::ldexp(std::abs(value), 10 - exponent));
  value = std::copysign(std::ldexp(static_cast<float>(steps), exponent - 10), value);
  return static_cast<std::uint16_t>(sign | (((exponent + 14) << 10) + steps));
}

}  // namespace

std::vector<float> make_row(Shape shape, std::size_t size, Random& random) {
  std::vector<float> row(size);
  const double offset = uniform(random, -110, 20);
  const double spread = uniform(random, 0.8, 3);
  std::normal_distribution normal;
  for (std::size_t i = 0; i < size; ++i) {
    const auto value = [&]() -> double {
      switch (shape) {
        case Shape::zipf:
          return offset - 0.6 * spread * std::log(static_cast<double>(i + 1));
        case Shape::few_values:
          return std::round(normal(random) * spread);  // Zeros of both signs among them.
        case Shape::equal:
          return offset;
        case Shape::holes:
          return i != size / 2 && random() % 3 != 0 ? (random() % 2 == 0 ? -INFINITY : -FLT_MAX)
                                                    : normal(random);
        case Shape::wide:
          return normal(random) * 40;
        default:
          return offset + normal(random) * spread;
      }
    };
    row[i] = static_cast<float>(value());
  }
  if (shape == Shape::zipf) std::ranges::shuffle(row, random);
  if (shape == Shape::rising) std::ranges::sort(row);
  if (shape == Shape::falling) std::ranges::sort(row, std::greater{});
  return row;
}

reference::Chain random_chain(std::size_t vocab_size, Random& random, bool cpu_only) {
  const auto log_uniform = [&](double low, double high) {
    return std::exp(uniform(random, std::log(low), std::log(high)));
  };
  const Links all{{"temperature", random() % 10 == 0 ? 0 : log_uniform(0.2, 4)},
                  {"top_k", std::floor(log_uniform(1, 2.0 * static_cast<double>(vocab_size)))},
                  {"top_p", 1 - log_uniform(0.002, 1)},
                  {"min_p", log_uniform(1e-6, 1)}};
  reference::Chain chain;
  std::ranges::copy_if(all, std::back_inserter(chain.links),
                       [&](const auto& /*link*/) { return random() % 2 == 0; });
  Links rarer{{"top_a", log_uniform(1e-3, 2)},
              {"epsilon_cutoff", log_uniform(1e-6, 0.3)},
              {"eta_cutoff", log_uniform(1e-6, 0.5)},
              {"top_n_sigma", uniform(random, 0.1, 4)},
              {"p_less", 1}};
  if (cpu_only)
    rarer.insert(rarer.end(), {{"typical_p", uniform(random, 0, 0.98)},
                               {"xtc", log_uniform(1e-3, 0.5)},
                               {"top_h", uniform(random, 0.05, 0.95)},
                               {"dynamic_temperature", uniform(random, 0.5, 1)}});
  std::ranges::copy_if(rarer, std::back_inserter(chain.links),
                       [&](const auto& /*link*/) { return random() % 6 == 0; });
  chain.min_keep = random() % 4 == 0 ? static_cast<int>(log_uniform(2, 50)) : 1;
  if (random() % 5 == 0) {
    for (std::size_t token = random() % 2; token < vocab_size;
         token += 1 + random() % (vocab_size / 20 + 2)) {
      chain.biases.emplace_back(
          static_cast<int>(token),
          random() % 4 == 0 ? -INFINITY : static_cast<float>(uniform(random, -5, 15)));
    }
  }
  if (random() % 5 == 0)
    chain.penalty_window = random() % 3 == 0 ? -1 : 1 + static_cast<int>(random() % 40);
  chain.dry = random() % 6 == 0;
  std::ranges::shuffle(chain.links, random);
  chain.sequential = random() % 2 == 0;
  std::vector<std::string> controllers{"", "mirostat_v1", "mirostat_v2", "thermostat", "cruise"};
  if (cpu_only) controllers.emplace_back("adaptive_p");
  chain.controller = controllers[random() % controllers.size()];
  chain.tau = uniform(random, 0.5, 10);
  chain.eta = uniform(random, 0.05, 1);
  chain.m = random() % 2 == 0 ? 100 : static_cast<int>(log_uniform(2, 1500));
  chain.sampled_feedback = random() % 2 == 0;
  return chain;
}

std::vector<Token> random_prompt(std::size_t vocab_size, Random& random) {
  std::vector<Token> prompt(random() % 60);
  for (Token& token : prompt)
    token = static_cast<Token>((random() % 9 == 0 ? 0 : 1 + random() % 2) * (vocab_size - 1) / 2);
  return prompt;
}

std::string describe(const reference::Chain& chain) {
  std::ostringstream text;
  for (const auto& [name, value] : chain.links) text << name << " " << value << ", ";
  text << (chain.sequential ? "sequential " : "intersection ") << chain.controller << " tau "
       << chain.tau << " m " << chain.m;
  return text.str();
}

Pipeline pipeline_of(const reference::Chain& chain) {
  const MuOptions options{
      .tau = chain.tau,
      .eta = chain.eta,
      .feedback = chain.sampled_feedback ? Distribution::sampled : Distribution::model};
  std::shared_ptr<const Controller> controller;
  if (chain.controller == "mirostat_v1")
    controller = std::make_shared<MirostatV1>(options, chain.m);
  if (chain.controller == "mirostat_v2") controller = std::make_shared<MirostatV2>(options);
  if (chain.controller == "thermostat")
    controller =
        std::make_shared<Thermostat>(options, HeatLaw{.max_surprise = reference::max_surprise});
  if (chain.controller == "cruise")
    controller = std::make_shared<Cruise>(CruiseOptions{chain.tau, chain.eta, options.feedback});
  if (chain.controller == "adaptive_p")
    controller = std::make_shared<AdaptiveP>(reference::adaptive_target, reference::adaptive_decay);
  if (!controller && !chain.controller.empty())
    throw std::invalid_argument("there is no controller " + chain.controller);
  Pipeline::Stages edits;
  if (!chain.biases.empty())
    edits.push_back(std::make_shared<LogitBias>(Biases(chain.biases.begin(), chain.biases.end())));
  if (chain.penalty_window != 0)
    edits.push_back(
        std::make_shared<Penalties>(PenaltyLaw{1.25F, 0.25F, 0.5F}, chain.penalty_window));
  if (chain.dry)
    edits.push_back(std::make_shared<Dry>(
        DryOptions{.multiplier = 0.75, .base = 2, .breakers = {reference::breaker}}));
  return Pipeline(stages_of(chain.links, chain.min_keep, edits), controller,
                  chain.sequential ? Compose::sequential : Compose::intersection);
}

Pipeline random_pipeline(std::size_t vocab_size, Random& random, bool cpu_only) {
  const Pipeline chain = pipeline_of(random_chain(vocab_size, random, cpu_only));
  Pipeline::Stages stages = chain.stages();
  if (random() % 5 == 0) stages.insert(stages.begin(), std::make_shared<LoopGuard>());
  if (random() % 5 == 0 && cpu_only) stages.push_back(std::make_shared<NoRepeatNgram>(2));
  if (random() % 5 == 0) stages.push_back(std::make_shared<KeepQuotes>());
  // The controller is shared with a copy of the chain, which keeps it alive.
  const std::shared_ptr<const Controller> controller(std::make_shared<Pipeline>(chain),
                                                     chain.controller());
  Pipeline pipeline(stages, controller, chain.compose());
  if (!controller || !controller->has_tau() || random() % 2 == 0) return pipeline;
  const double tau = uniform(random, 0, 6);
  const std::vector<Token> marker{0};
  const std::vector<Targets> targets{{.automatic = true},
                                     {.schedule = {{3, tau}}},
                                     {.band = Band{.max = tau / 10}},
                                     {.band = Band{.min = 4 * tau}},
                                     {.sections = {{marker, marker, tau}}, .band = Band{tau, tau}}};
  return pipeline.with_targets(targets[random() % targets.size()]);
}

Pipeline filters(const Links& links, Compose compose) {
  return Pipeline(stages_of(links), nullptr, compose);
}

Pipeline mirostat_v2(const MuOptions& options, const Links& links) {
  return Pipeline(stages_of(links), std::make_shared<MirostatV2>(options));
}

Pipeline mirostat_v1(const MuOptions& options, const Links& links) {
  return Pipeline(stages_of(links), std::make_shared<MirostatV1>(options));
}

Pipeline thermostat(const MuOptions& options, const HeatLaw& heat) {
  return Pipeline({}, std::make_shared<Thermostat>(options, heat));
}

std::vector<float> logs(const std::vector<double>& probabilities) {
  std::vector<float> row(probabilities.size());
  std::ranges::transform(probabilities, row.begin(),
                         [](double p) { return static_cast<float>(std::log(p)); });
  return row;
}

std::vector<std::uint32_t> mask_of(const std::vector<bool>& allowed) {
  // The bits beyond the vocabulary are set, since they must not matter.
  std::vector<std::uint32_t> mask(mask_words(allowed.size()), ~0U);
  for (std::size_t i = 0; i < allowed.size(); ++i) {
    if (!allowed[i]) mask[i / 32] &= ~(1U << i % 32);
  }
  return mask;
}

TypedRow::TypedRow(const std::vector<float>& row, Dtype type) : dtype(type), values(row) {
  for (float& value : values) {
    if (dtype == Dtype::float16) bits.push_back(to_float16(value));
    if (dtype == Dtype::bfloat16) {
      bits.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
      value = std::bit_cast<float>(std::uint32_t{bits.back()} << 16);
    }
  }
}

std::string bits_of(const Step& step) {
  std::ostringstream text;
  text << "token " << step.token << " kept " << step.kept << std::hexfloat << " surprise "
       << step.surprise_bits << " sampled " << step.sampled_surprise_bits << " mu " << step.mu
       << " unreachable " << step.unreachable << " temperature " << step.temperature << " looping "
       << step.suspected << step.looping << step.should_stop << " tau " << step.tau << " held "
       << step.held << " rewind " << step.rewind;
  return text.str();
}

}  // namespace tauloop::test
