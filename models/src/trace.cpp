#include <tauloop/models/trace.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/io/files.hpp>
#include <tauloop/io/json.hpp>
#include <tauloop/models/text.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

namespace tauloop {

using internal::Json;

std::vector<Token> Trace::tokens() const {
  std::vector<Token> tokens(steps.size());
  std::ranges::transform(steps, tokens.begin(), &Step::token);
  return tokens;
}

std::vector<double> Trace::column(double TraceStep::*figure) const {
  std::vector<double> values(steps.size());
  std::ranges::transform(steps, values.begin(), figure);
  return values;
}

std::string Trace::text() const {
  std::string whole;
  for (const std::string& piece : texts) whole += piece;
  return whole;
}

std::int64_t Trace::total(int TraceStep::*count) const {
  std::int64_t sum = 0;
  for (const TraceStep& step : steps) sum += step.*count;
  return sum;
}

std::vector<std::pair<std::size_t, std::size_t>> Trace::alarms() const {
  std::vector<std::pair<std::size_t, std::size_t>> stretches;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (!steps[i].looping) continue;
    if (stretches.empty() || stretches.back().second != i) stretches.emplace_back(i, i);
    ++stretches.back().second;
  }
  return stretches;
}

Trace make_trace(const LanguageModel& model, std::vector<TraceStep> steps,
                 std::size_t prompt_bytes) {
  Trace trace{std::move(steps), {}};
  TextAssembler assembler;
  for (const Step& step : trace.steps)
    trace.texts.push_back(
        assembler.add(model.text_of(step.token).substr(std::exchange(prompt_bytes, 0))));
  if (!trace.texts.empty()) trace.texts.back() += assembler.finish();
  return trace;
}

std::string trace_line(std::size_t number, const TraceStep& step,
                       std::optional<std::string_view> text,
                       std::span<const double> probabilities) {
  Json line{{"step", number},
            {"token", step.token},
            {"kept", step.kept},
            {"surprise_bits", step.surprise_bits},
            {"sampled_surprise_bits", step.sampled_surprise_bits}};
  if (!std::isnan(step.entropy_bits)) line["entropy_bits"] = step.entropy_bits;
  if (!std::isnan(step.tau)) line["tau"] = step.tau;
  if (!std::isnan(step.mu)) line["mu"] = step.mu;
  if (!std::isnan(step.temperature)) line["temperature"] = step.temperature;
  if (step.unreachable) line["unreachable"] = true;
  if (step.suspected) line["suspected"] = true;
  if (step.looping) line["looping"] = true;
  if (step.should_stop) line["should_stop"] = true;
  if (step.rewinds > 0) {
    line["rewinds"] = step.rewinds;
    line["discarded_tokens"] = step.discarded_tokens;
  }
  if (text) line["text"] = *text;
  if (!probabilities.empty())
    line["probs"] = std::vector(probabilities.begin(), probabilities.end());
  return line.dump() + "\n";
}

std::string trace_lines(const Trace& trace) {
  std::string lines;
  for (std::size_t i = 0; i < trace.steps.size(); ++i)
    lines += trace_line(i, trace.steps[i], trace.texts[i]);
  return lines;
}

Trace read_trace(const std::filesystem::path& path) {
  const std::string name = path.string();
  std::istringstream file(internal::read_text(path, 256 << 20));
  Trace trace;
  const auto damaged = [&](const std::string& how) {
    return InputError(
        fmt::format("{}:{}: the trace is damaged ({})", name, trace.steps.size() + 1, how));
  };
  try {
    for (std::string text; std::getline(file, text);) {
      if (text.find_first_not_of(" \t\r") == text.npos) continue;
      const nlohmann::json line = internal::parse_data(text, name);
      if (line.at("step") != trace.steps.size()) throw damaged("a step is missing or repeated");
      const nlohmann::json& sampled = line.at("sampled_surprise_bits");
      const Step step{
          internal::counts_in(line.at("token"), max_vocab_size, name).get<Token>(),
          internal::counts_in(line.at("kept"), max_vocab_size, name).get<std::int32_t>(),
          line.at("surprise_bits").get<double>(),
          sampled.is_null() ? INFINITY : sampled.get<double>(),
          line.value("mu", double{NAN}),
          line.value("unreachable", false),
          line.value("temperature", double{NAN}),
          line.value("looping", false),
          line.value("should_stop", false),
          line.value("tau", double{NAN}),
          line.value("suspected", false)};
      trace.texts.push_back(line.at("text").get<std::string>());
      const auto count = [&](const char* key) {
        return line.contains(key) ? internal::counts_in(line[key], INT_MAX, name).get<int>() : 0;
      };
      trace.steps.push_back({step, line.value("entropy_bits", double{NAN}), count("rewinds"),
                             count("discarded_tokens")});
    }
  } catch (const Json::exception& error) {
    throw damaged(error.what());
  }
  if (trace.steps.empty()) throw damaged("it is empty");
  return trace;
}

}  // namespace tauloop
