#include "subcommands.hpp"
#include "terminal.hpp"

#include <tauloop/experiments/batch_generation.hpp>
#include <tauloop/experiments/measures.hpp>
#include <tauloop/experiments/scoring.hpp>
#include <tauloop/experiments/statistics.hpp>
#include <tauloop/experiments/text.hpp>
#include <tauloop/internal/files.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop::cli {
namespace {

struct Trial {
  std::string name;
  Pipeline pipeline;
  int runs;
  std::vector<double> cross_entropies = {};
  std::vector<double> repetitions = {};

  void add(const Trace& trace) {
    const Measures measures = measure(trace, {});
    cross_entropies.push_back(measures.cross_entropy);
    repetitions.push_back(measures.repetition_6);
  }

  double bits() const { return mean(cross_entropies); }

  std::string line() const {
    const Estimate all = estimate(cross_entropies);
    return fmt::format("{:<28}{:>6.2f}{:<18}{:>6.1f}%\n", name, all.mean,
                       all.count > 1 ? fmt::format(" ({:.2f} to {:.2f})", all.low, all.high) : "",
                       mean(repetitions));
  }
};

void run_trials(LanguageModel& model, std::span<const Token> prompt,
                const CalibrateArguments& arguments, Seed seed, std::vector<Trial>& trials) {
  std::vector<Continuation> continuations;
  std::vector<Trial*> owners;
  for (Trial& trial : trials) {
    for (seed.stream = 0; seed.stream < static_cast<std::uint64_t>(trial.runs); ++seed.stream) {
      continuations.push_back({prompt, trial.pipeline, seed, arguments.tokens});
      owners.push_back(&trial);
    }
  }
  const Progress progress = progress_bar();
  double done = 0;
  BatchLimits limits{.threads = arguments.model.threads};
  if (arguments.model.batch_size > 0) limits.batch_size = arguments.model.batch_size;
  limits.memory_gib += static_cast<double>(model.info().weight_bytes) / (1 << 30);
  generate_batch(
      model, continuations, limits,
      [&](std::size_t index, std::vector<Step> steps) {
        owners[index]->add(make_trace(model, std::move(steps)));
      },
      [&](std::size_t tokens) {
        progress("calibrating", done += static_cast<double>(tokens),
                 static_cast<double>(owners.size()) * arguments.tokens);
      });
}

}  // namespace

void calibrate(const CalibrateArguments& arguments) {
  const Config config = arguments.config.load();
  const bool has_settings = arguments.config.source || !arguments.config.overrides.empty();
  if (!arguments.prompt.given())
    throw InputError("calibrate needs --prompt TEXT or --prompt-file FILE");
  if (arguments.write && !has_settings && !arguments.sample)
    throw InputError(
        "--write needs a tau to write: give your present settings (--config or --set), or a "
        "--sample");
  if (arguments.write && std::filesystem::is_regular_file(*arguments.write))
    throw InputError(fmt::format("{} exists; --write makes a new file", *arguments.write));
  std::optional<internal::OutputFile> file;
  if (arguments.write) file.emplace(*arguments.write);
  const std::string sample = TextArguments{std::nullopt, arguments.sample}.load();
  require_utf8(sample, "the sample");
  if (arguments.sample && sample.empty()) throw InputError("the sample is empty");

  const auto model = arguments.model.open();
  const std::vector<Token> prompt =
      encode_prompt(*model, arguments.prompt.load(), arguments.tokens, "the prompt");
  std::vector<Trial> trials{{"greedy", Config::load("greedy").pipeline(), 1},
                            {"plain sampling", {}, arguments.runs},
                            {"thermostat at its hottest",
                             Config::parse("controller: {type: thermostat, tau: 64}").pipeline(),
                             (arguments.runs + 1) / 2}};
  if (has_settings)
    trials.push_back({"your settings", config.pipeline().with_vocabulary(vocabulary_of(*model)),
                      arguments.runs});
  run_trials(*model, prompt, arguments, config.has_seed() ? config.seed() : Seed{1}, trials);
  if (arguments.sample) {
    Sampler sampler({}, model->info().vocab_size, {});
    trials.emplace_back(Trial{"your sample", {}, 1})
        .add(make_trace(*model, tauloop::score(*model, sampler, prompt, model->encode(sample),
                                               progress_bar())));
  }

  std::string text =
      fmt::format("{:<28}{:<24}{}\n", "", "cross-entropy (bits)", "repeated 6-grams");
  for (const Trial& trial : trials) text += trial.line();
  text += fmt::format(
      "\nOn this prompt, Mirostat reaches tau {:.1f} to about {:.1f}, and the thermostat to about "
      "{:.1f}.\n",
      trials[0].bits(), trials[1].bits(), trials[2].bits());
  const Trial& liked = trials.back();
  if (has_settings || arguments.sample)
    text += fmt::format("To match {}, ask for tau {:.2f}.\n", liked.name, liked.bits());
  if (file) {
    file->write(
        fmt::format("# From tauloop calibrate: the cross-entropy of {}.\nversion: 1\ncontroller:\n "
                    " type: thermostat\n  tau: {:.2f}\n",
                    liked.name, liked.bits()));
    file->commit();
  }
  print(text);
}

}  // namespace tauloop::cli
