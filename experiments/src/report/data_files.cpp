#include "report/data_files.hpp"

#include "report/csv.hpp"

#include <tauloop/io/files.hpp>
#include <tauloop/io/json.hpp>

#include <fmt/format.h>

namespace tauloop::report {
namespace {

using csv::Cells;
using MakeRows = std::function<void(const std::function<void(const Cells&)>& add)>;

void append(Cells& cells, const Cells& more) {
  cells.insert(cells.end(), more.begin(), more.end());
}

/// Excel reads UTF-8 as such only after a byte order mark, which some other readers trip over. So
/// the rows are made twice, to see first whether they need one: they can be too many to keep.
void write_csv(const std::filesystem::path& path, const MakeRows& make_rows) {
  bool is_ascii = true;
  make_rows([&](const Cells& cells) {
    for (const std::string& cell : cells)
      is_ascii =
          is_ascii && std::ranges::all_of(cell, [](unsigned char byte) { return byte < 128; });
  });
  internal::OutputFile file(path);
  if (!is_ascii) file.write("\xEF\xBB\xBF");
  make_rows([&](const Cells& cells) { file.write(csv::row(cells)); });
  file.commit();
}

class DataFiles {
 public:
  DataFiles(const Results& results, const Analysis& analysis)
      : results_(results), manifest_(results.manifest), analysis_(analysis) {
    for (const Manifest::Arm& arm : manifest_.arms) {
      matched_ = matched_ || arm.matched_cross_entropy;
      for (const auto& [key, value] : arm.swept) {
        if (std::ranges::count(keys_, key) == 0) keys_.push_back(key);
      }
    }
  }

  void runs(const std::function<void(const Cells&)>& add) const {
    // `trap` and `trace` stand between the metrics of format 1 and the later ones.
    const auto older = static_cast<std::ptrdiff_t>(place_of_metric(column::trap_onset) + 1);
    const auto row = [&](Cells cells, const Cells& metrics, const Cells& middle,
                         const Cells& last) {
      cells.insert(cells.end(), metrics.begin(), metrics.begin() + older);
      append(cells, middle);
      cells.insert(cells.end(), metrics.begin() + older, metrics.end());
      append(cells, last);
      add(cells);
    };
    row(setting_names({"model", "prompt"}, {"seed"}), metric_names(),
        {"trap", "trace", "label", "finish"}, prompt_names());
    for (const Arm& arm : results_.arms) {
      for (const Run& run : arm.runs) {
        Cells values;
        std::ranges::transform(run.measures.values, std::back_inserter(values), csv::number);
        row(setting_values(arm, {std::to_string(run.prompt)},
                           {run.seed ? std::to_string(*run.seed) : ""}),
            values,
            {std::string(name_of(run.measures.trap)), Manifest::trace_in("", run.id).string(),
             csv::text(arm.name), std::string(run.finish ? name_of(*run.finish) : "")},
            prompt_values(run.prompt));
      }
    }
  }

  void summary(const std::function<void(const Cells&)>& add) const {
    add(setting_names({"model"}, {"max_tokens", "metric", "runs", "mean", "low", "high", "pairs",
                                  "difference", "difference_low", "difference_high", "label",
                                  "prompts", "baseline", "p_value", "p_adjusted"}));
    for (const Arm& arm : results_.arms) {
      const Arm* baseline =
          analysis_.baselines.contains(&arm) ? analysis_.baselines.at(&arm) : nullptr;
      for (std::size_t metric = 0; metric < results_.metrics.size(); ++metric) {
        const Difference difference =
            baseline != nullptr ? analysis_.differences(&arm, baseline)[metric] : Difference{};
        Cells cells = setting_values(
            arm, {}, {std::to_string(arm.tokens), csv::text(results_.metrics[metric].column)});
        for (const Estimate& each : {arm.means[metric], Estimate(difference)})
          append(cells, {std::to_string(each.runs), csv::number(each.mean), csv::number(each.low),
                         csv::number(each.high)});
        append(cells, {csv::text(arm.name), std::to_string(arm.means[metric].prompts),
                       baseline != nullptr ? csv::text(baseline->name) : "",
                       csv::number(difference.p_value), csv::number(difference.adjusted_p)});
        add(cells);
      }
    }
  }

  void prompts(const std::function<void(const Cells&)>& add) const {
    Cells names = setting_names({"model", "prompt"}, {"max_tokens", "label", "runs"});
    append(names, metric_names());
    append(names, prompt_names());
    add(names);
    for (const Arm& arm : results_.arms) {
      for (const std::span<const Run> runs : by_prompt(arm)) {
        Cells cells = setting_values(
            arm, {std::to_string(runs[0].prompt)},
            {std::to_string(arm.tokens), csv::text(arm.name), std::to_string(runs.size())});
        for (std::size_t metric = 0; metric < results_.metrics.size(); ++metric)
          cells.push_back(csv::number(mean_over(runs, metric)));
        append(cells, prompt_values(runs[0].prompt));
        add(cells);
      }
    }
  }

  void lengths(const std::function<void(const Cells&)>& add) const {
    add(setting_names(
        {"model"}, {"max_tokens", "tokens", "cross_entropy_bits", "perplexity", "label", "runs"}));
    for (const Arm& arm : results_.arms) {
      for (const auto& [tokens, bits] : arm.tenths) {
        add(setting_values(
            arm, {},
            {std::to_string(arm.tokens), std::to_string(tokens), csv::number(bits.mean),
             csv::number(std::exp2(bits.mean)), csv::text(arm.name), std::to_string(bits.runs)}));
      }
    }
  }

 private:
  /// The columns that say which setting of a sampler a row is about, between others.
  Cells setting_names(Cells cells, const Cells& after) const {
    cells.emplace_back("sampler");
    std::ranges::transform(keys_, std::back_inserter(cells), csv::text);
    if (matched_) cells.emplace_back("matched_cross_entropy_bits");
    append(cells, after);
    return cells;
  }

  /// The same, which begin with the model.
  Cells setting_values(const Arm& arm, Cells cells, const Cells& after) const {
    cells.insert(cells.begin(), csv::text(results_.model_of(arm)));
    cells.push_back(csv::text(arm.sampler));
    for (const std::string& key : keys_) {
      const auto found = std::ranges::find(arm.swept, key, &Setting::first);
      cells.push_back(found == arm.swept.end() ? "" : csv::text_or_number(found->second));
    }
    if (matched_) cells.push_back(csv::number(arm.matched_cross_entropy.value_or(NAN)));
    append(cells, after);
    return cells;
  }

  Cells metric_names() const {
    Cells names;
    for (const Metric& metric : results_.metrics) names.push_back(csv::text(metric.column));
    return names;
  }

  /// A data set's own `label`, or any other name that is taken, becomes `data.label`.
  Cells prompt_names() const {
    Cells used = keys_;
    for (const Metric& metric : results_.metrics) used.push_back(metric.column);
    Cells names{"answer"};
    for (std::string name : manifest_.carried_columns) {
      while (is_built_in_column(name) || std::ranges::count(used, name) > 0)
        name.insert(0, "data.");
      names.push_back(csv::text(used.emplace_back(name)));
    }
    return names;
  }

  Cells prompt_values(std::size_t index) const {
    const StudyPrompt& prompt = manifest_.prompts[index];
    Cells cells{csv::text_or_number(prompt.answers.size() > 1
                                        ? internal::dumped(prompt.answers)
                                        : fmt::format("{}", fmt::join(prompt.answers, "")))};
    for (const std::string& name : manifest_.carried_columns)
      cells.push_back(prompt.columns.contains(name) ? csv::text_or_number(prompt.columns.at(name))
                                                    : "");
    return cells;
  }

  const Results& results_;
  const Manifest& manifest_;
  const Analysis& analysis_;
  Cells keys_;  ///< Those that any sampler sweeps or matches.
  bool matched_ = false;
};

std::string text_line(const Results& results, const Arm& arm, const Run& run) {
  using internal::Json;
  Json line{{"model", results.model_of(arm)}, {"prompt", run.prompt}, {"sampler", arm.sampler}};
  for (const auto& [key, value] : arm.swept)
    line[key] = Json::accept(value) ? Json::parse(value) : Json(value);
  line["seed"] = run.seed ? Json(*run.seed) : Json();
  line["trace"] = Manifest::trace_in("", run.id).string();
  line["text"] = results.read(run).text();
  line["label"] = arm.name;
  line["finish"] = run.finish ? Json(name_of(*run.finish)) : Json();
  return internal::dumped(line) + "\n";
}

}  // namespace

std::vector<std::span<const Run>> by_prompt(const Arm& arm) {
  std::vector<std::span<const Run>> groups;
  for (auto first = arm.runs.begin(); first != arm.runs.end();) {
    const auto end = std::find_if(first, arm.runs.end(),
                                  [&](const Run& run) { return run.prompt != first->prompt; });
    groups.emplace_back(first, end);
    first = end;
  }
  return groups;
}

double mean_over(std::span<const Run> runs, std::size_t metric) {
  std::vector<double> values;
  for (const Run& run : runs) {
    if (!std::isnan(run.measures.values[metric])) values.push_back(run.measures.values[metric]);
  }
  return mean(values);
}

void write_data_files(const Results& results, const Analysis& analysis) {
  internal::OutputFile texts(results.folder / "texts.jsonl");
  for (const Arm& arm : results.arms) {
    for (const Run& run : arm.runs) texts.write(text_line(results, arm, run));
  }
  texts.commit();
  const DataFiles files(results, analysis);
  write_csv(results.folder / "runs.csv", std::bind_front(&DataFiles::runs, &files));
  write_csv(results.folder / "summary.csv", std::bind_front(&DataFiles::summary, &files));
  write_csv(results.folder / "by_prompt.csv", std::bind_front(&DataFiles::prompts, &files));
  write_csv(results.folder / "lengths.csv", std::bind_front(&DataFiles::lengths, &files));
}

}  // namespace tauloop::report
