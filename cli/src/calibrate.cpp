#include "subcommands.hpp"
#include "terminal.hpp"

#include <tauloop/experiments/metrics.hpp>
#include <tauloop/experiments/statistics.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/strings.hpp>
#include <tauloop/models/generation.hpp>
#include <tauloop/models/scoring.hpp>
#include <tauloop/models/text.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tauloop::cli {
namespace {

struct Trial {
  std::string name;
  Pipeline pipeline;
  int runs;
  std::vector<Observation> cross_entropies = {};
  std::vector<Observation> repetitions = {};
  std::size_t tokens = 0;

  void add(const Trace& trace) {
    const Measures measures = measure(FinishedRun(trace));
    cross_entropies.push_back({.value = measures[column::cross_entropy]});
    repetitions.push_back({.value = measures[column::repetition_6]});
    tokens += trace.steps.size();
  }

  double bits() const { return estimate(cross_entropies).mean; }

  std::string line() const {
    const Estimate all = estimate(cross_entropies, {.low = 0});
    const double repeated = estimate(repetitions).mean;
    return fmt::format(
        "{:<28}{:>6.2f}{:<18}{:>7}{:>18}\n", name, all.mean,
        std::isnan(all.low) ? "" : fmt::format(" ({:.2f} to {:.2f})", all.low, all.high),
        std::isnan(repeated) ? "" : fmt::format("{:.1f}%", repeated),
        (tokens + all.runs / 2) / all.runs);
  }
};

void run_trials(LanguageModel& model, std::span<const Token> prompt,
                const CalibrateArguments& arguments, Seed seed, std::vector<Trial>& trials) {
  const StopRules rules = arguments.stop.load();
  std::vector<GenerationRequest> requests;
  std::vector<Trial*> owners;
  for (Trial& trial : trials) {
    for (seed.stream = 0; seed.stream < static_cast<std::uint64_t>(trial.runs); ++seed.stream) {
      requests.push_back({prompt, trial.pipeline, seed, arguments.tokens, &rules});
      owners.push_back(&trial);
    }
  }
  const Progress progress = progress_bar();
  double done = 0;
  BatchLimits limits{.threads = arguments.model.threads};
  if (arguments.model.batch_size > 0) limits.batch_size = arguments.model.batch_size;
  limits.memory_gib = 4 + static_cast<double>(model.info().weight_bytes) / (1 << 30);
  double total = static_cast<double>(requests.size()) * arguments.tokens;
  const auto on_finished = [&](std::size_t index, const Trace& trace) {
    total -= arguments.tokens - static_cast<double>(trace.steps.size());
    owners[index]->add(trace);
  };
  const auto on_progress = [&](std::size_t tokens) {
    progress("calibrating", done += static_cast<double>(tokens), total);
  };
  tauloop::generate(model, requests, limits,
                    {.on_finished = on_finished, .on_progress = on_progress});
}

/// A controller needs about this many tokens to bring a text to its tau.
constexpr std::size_t tokens_to_settle = 30;

/// `presets` are precise, balanced and creative, and `liked` may be null.
std::string preset_advice(std::span<const Trial> presets, const Trial* liked, bool ends_soon) {
  const auto advice = [](const Trial& preset, const std::string& why) {
    return fmt::format("The preset that fits is {}: {}.\n", preset.name, why);
  };
  if (liked != nullptr) {
    const auto distance = [&](const Trial& each) { return std::abs(each.bits() - liked->bits()); };
    return advice(*std::ranges::min_element(presets, {}, distance),
                  "of the three, it is nearest to " + liked->name);
  }
  if (ends_soon) return advice(presets[0], "the answers are short");
  constexpr double too_repetitive = 10;  // Percent of 6-grams; human prose has about none.
  const double repeated = estimate(presets[1].repetitions).mean;
  if (repeated > too_repetitive && estimate(presets[2].repetitions).mean < repeated)
    return advice(presets[2], "balanced repeats itself here");
  return advice(presets[1], "it is the general default. For code and facts, use precise");
}

std::string config_for(const Trial& liked, const std::string& controller) {
  return fmt::format(
      "# From tauloop calibrate: the cross-entropy of {}.\nversion: 1\n{}controller:\n  type: {}\n"
      "  tau: {:.2f}\n",
      liked.name, controller == "cruise" ? "loop_guard: {}\n" : "", controller, liked.bits());
}

}  // namespace

void calibrate(const CalibrateArguments& arguments) {
  const Config config = arguments.config.load();
  const bool has_settings = arguments.config.source || !arguments.config.overrides.empty();
  const Prompt wanted = arguments.prompt.load("calibrate");
  if (arguments.write && !has_settings && !arguments.sample)
    throw InputError(
        "--write needs a tau to write: give your present settings (--config or --set), or a "
        "--sample");
  if (arguments.write && std::filesystem::is_regular_file(*arguments.write))
    throw InputError(fmt::format("{} exists; --write makes a new file", *arguments.write));
  prepare_outputs({arguments.write}, {}, arguments.model.name);
  std::optional<internal::OutputFile> file;
  if (arguments.write) file.emplace(*arguments.write);
  const std::string sample = TextArguments{std::nullopt, arguments.sample}.load();
  require_utf8(sample, "the sample");
  if (arguments.sample && sample.empty()) throw InputError("the sample is empty");

  const auto model = arguments.model.open(arguments.prompt);
  const std::vector<Token> prompt = encode_and_check(*model, wanted, arguments.tokens);
  std::vector<Trial> trials{{"greedy", Config::load("greedy").pipeline(), 1},
                            {"plain sampling", {}, arguments.runs},
                            {"thermostat at its hottest",
                             Config::parse("controller: {type: thermostat, tau: 64}").pipeline(),
                             (arguments.runs + 1) / 2}};
  if (has_settings)
    trials.push_back({"your settings", config.pipeline().with_vocabulary(vocabulary_of(*model)),
                      arguments.runs});
  const std::array names{"precise", "balanced", "creative"};
  for (const std::string name : names) {
    trials.push_back({name, Config::parse(Config::preset(name)).pipeline(),
                      name == "precise" ? 1 : arguments.runs});
  }
  run_trials(*model, prompt, arguments, config.has_seed() ? config.seed() : Seed{1}, trials);
  if (arguments.sample) {
    trials.insert(trials.end() - names.size(), Trial{"your sample", {}, 1})
        ->add(tauloop::score(*model, encode_after(*model, wanted, sample), {}, {}, progress_bar()));
  }

  std::string text = fmt::format("{:<28}{:<24}{:<19}{}\n", "", "cross-entropy (bits)",
                                 "repeated 6-grams", "tokens");
  for (const Trial& trial : trials) text += trial.line();
  text += fmt::format(
      "\nOn this prompt, Mirostat reaches tau {:.1f} to about {:.1f}, and the thermostat to about "
      "{:.1f}.\n",
      trials[0].bits(), trials[1].bits(), trials[2].bits());
  const Trial* liked =
      has_settings || arguments.sample ? &trials[trials.size() - names.size() - 1] : nullptr;
  if (liked != nullptr)
    text += fmt::format("To match {}, ask for tau {:.2f}.\n", liked->name, liked->bits());
  const std::size_t usual_tokens = trials[1].tokens / trials[1].cross_entropies.size();
  const bool ends_soon =
      usual_tokens < std::min(tokens_to_settle, static_cast<std::size_t>(arguments.tokens));
  text += preset_advice(std::span(trials).last(names.size()), liked, ends_soon);
  if (ends_soon) {
    text += fmt::format(
        "The model ends its text after about {}, too soon for a controller to reach any tau. "
        "For a tau that you can rely on, use a prompt that asks for a longer text.\n",
        internal::counted(usual_tokens, "token"));
  }
  if (file) {
    file->write(config_for(*liked, arguments.controller));
    file->commit();
  }
  print(text);
}

}  // namespace tauloop::cli
