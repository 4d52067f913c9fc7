#include "report/results.hpp"

#include "report/naming.hpp"
#include "study/own_metrics.hpp"

#include <tauloop/core/error.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace tauloop::report {
namespace {

/// Self-BLEU grows with the number of references, so it is taken within groups of a bounded size.
constexpr std::size_t self_bleu_group = 16;

/// Gathers the cross-entropy of an arm's runs against their length.
class Curves {
 public:
  void add(const Run& run, std::span<const double> surprises) {
    const std::vector<double> bits = running_mean(surprises);
    if (bits.size() > sums_.size()) sums_.resize(bits.size());
    for (std::size_t i = 0; i < bits.size(); ++i) {
      sums_[i].bits += bits[i];
      ++sums_[i].runs;
    }
    for (std::size_t length = 1; length <= bits.size(); length += 1 + length / 12)
      sampled_[length].push_back(run.observed(bits[length - 1]));
    at_end_[bits.size()].push_back(run.observed(bits.back()));
  }

  void finish(Arm& arm) {
    sampled_[sums_.size()] = at_end_[sums_.size()];
    for (const auto& [length, runs] : sampled_)
      arm.curve.push_back({length, estimate(runs, {.low = 0})});
    for (std::size_t length = 1; length <= sums_.size(); ++length) {
      const Sum& sum = sums_[length - 1];
      const Estimate bits{.runs = sum.runs, .mean = sum.bits / static_cast<double>(sum.runs)};
      if (length % 10 == 0 || length == sums_.size()) arm.tenths.push_back({length, bits});
    }
  }

 private:
  struct Sum {
    double bits = 0;
    std::size_t runs = 0;
  };

  std::vector<Sum> sums_;  ///< For each length from 1.
  std::map<std::size_t, std::vector<Observation>> sampled_;
  std::map<std::size_t, std::vector<Observation>> at_end_;
};

/// The next runs of one prompt, up to a group's size.
std::span<Run> next_group(std::span<Run> runs) {
  std::size_t size = 1;
  while (size < std::min(runs.size(), self_bleu_group) && runs[size].prompt == runs[0].prompt)
    ++size;
  return runs.first(size);
}

void measure_group(const Results& results, const Arm& arm, std::span<Run> runs,
                   const study::OwnValues& own, Curves& curves) {
  const Manifest& manifest = results.manifest;
  std::vector<study::StoredRun> stored;
  std::vector<std::vector<Token>> texts;
  for (const Run& run : runs)
    texts.push_back(stored.emplace_back(results.read(run)).trace.tokens());
  const std::vector<double> likeness = self_bleu(texts);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    Run& run = runs[i];
    const Trace& trace = stored[i].trace;
    const std::optional<Trace> judge_trace =
        study::read_judge_trace(results.folder, manifest, run, trace);
    FinishedRun finished(trace);
    finished.reply = stored[i].reply;
    finished.target = arm.target;
    finished.answers = manifest.prompts[run.prompt].answers;
    finished.scoring = manifest.scoring;
    finished.judge_trace = judge_trace ? &*judge_trace : nullptr;
    finished.self_bleu = likeness[i];
    run.measures = measure(finished);
    for (const std::optional<double> value : own.of(manifest, run, stored[i])) {
      run.measures.values.push_back(value.value_or(NAN));
      run.lacks_own_metrics = run.lacks_own_metrics || !value;
    }
    if (finished.reply) run.finish = finished.reply->finish;
    // After a rewind, even greedy decoding depends on the seed.
    run.deterministic = arm.human() || std::ranges::all_of(trace.steps, [](const TraceStep& step) {
                          return step.kept == 1 && step.rewinds == 0;
                        });
    curves.add(run, finished.surprises);
  }
}

void measure_arm(const Results& results, Arm& arm, const study::OwnValues& own,
                 const std::function<void(std::size_t runs)>& on_progress) {
  Curves curves;
  for (std::span<Run> rest = arm.runs; !rest.empty();) {
    const std::span<Run> group = next_group(rest);
    try {
      measure_group(results, arm, group, own, curves);
    } catch (const InputError& error) {
      throw InputError(fmt::format(
          "{}\n  'tauloop experiment' with the same study and --out makes it again", error.what()));
    }
    rest = rest.subspan(group.size());
    on_progress(group.size());
  }
  curves.finish(arm);
  for (std::size_t metric = 0; metric < results.metrics.size(); ++metric)
    arm.means.push_back(estimate(arm.observations(metric), results.metrics[metric].scale));

  Estimate& length = arm.means[place_of_metric(column::tokens)];
  if (length.high > arm.tokens) length.high = arm.tokens;
  // A text's self-BLEU is taken against the prompt's other seeds, so seeds are not independent.
  Estimate& likeness = arm.means[place_of_metric(column::self_bleu)];
  if (likeness.prompts < fewest_prompts_to_generalise) likeness.low = likeness.high = NAN;
}

/// An own metric whose values are all 0 or 1 is a share, and gets a share's interval.
Scale scale_of_own(const std::vector<Arm>& arms, std::size_t metric) {
  for (const Arm& arm : arms) {
    for (const Observation& run : arm.observations(metric)) {
      if (!std::isnan(run.value) && run.value != 0 && run.value != 1) return {};
    }
  }
  return share_scale;
}

}  // namespace

std::size_t Arm::count(std::string_view column) const {
  return static_cast<std::size_t>(
      std::ranges::count(observations(place_of_metric(column)), 1.0, &Observation::value));
}

std::size_t Arm::count(Finish finish) const {
  return static_cast<std::size_t>(std::ranges::count(runs, std::optional(finish), &Run::finish));
}

std::vector<Observation> Arm::observations(std::size_t metric) const {
  std::vector<Observation> all;
  for (const Run& run : runs) all.push_back(run.observed(run.measures.values[metric]));
  return all;
}

Results::Results(const std::filesystem::path& source, const Progress& progress)
    : folder(source), manifest(Manifest::read(source)), metrics(built_in_metrics()) {
  for (const Manifest::Arm& planned : manifest.arms) {
    static_cast<Manifest::Arm&>(arms.emplace_back()) = planned;
    sampler_numbers.emplace(planned.sampler, sampler_numbers.size());
  }
  for (const Manifest::Run& run : manifest.runs) {
    if (std::filesystem::exists(Manifest::trace_in(folder, run.id)))
      arms[run.arm].runs.push_back({run});
  }
  std::erase_if(arms, [](const Arm& arm) { return arm.runs.empty(); });

  can_end_early = manifest.stop.can_end_early();
  const study::OwnValues own = study::OwnValues::read(folder);
  for (Arm& arm : arms) {
    const Config config = Config::parse(arm.config);
    const auto settings = internal::Json::parse(config.json());
    arm.target = Target::of(config.pipeline());
    arm.temperature = settings.at("temperature").get<double>();
    measure_arm(*this, arm, own, [&](std::size_t runs) {
      finished += runs;
      if (progress)
        progress("measuring the runs", static_cast<double>(finished),
                 static_cast<double>(manifest.runs.size()));
    });
    name_arm(arm, settings);
    can_end_early = can_end_early || arm.count(Finish::loop) > 0;
  }
  for (const Manifest::Metric& metric : manifest.metrics) {
    const std::size_t place = metrics.size();
    metrics.push_back({metric.column, scale_of_own(arms, place), {}});
    for (Arm& arm : arms)
      arm.means.push_back(estimate(arm.observations(place), metrics[place].scale));
  }
}

std::string Results::short_model_of(const Arm& arm) const {
  const auto last_part = [](const Manifest::Model& model) {
    return std::filesystem::path(model.name).filename().string();
  };
  const std::string name = last_part(manifest.models[arm.model]);
  return !name.empty() && std::ranges::count(manifest.models, name, last_part) == 1 ? name
                                                                                    : model_of(arm);
}

std::string Results::colour_of(const Arm& arm) const {
  return arm.human() ? "000000" : sampler_colour(number_of(arm));
}

}  // namespace tauloop::report
