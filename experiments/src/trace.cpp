#include <tauloop/experiments/trace.hpp>

#include "counts.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/text.hpp>
#include <tauloop/internal/files.hpp>
#include <tauloop/internal/json.hpp>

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

std::vector<double> Trace::column(double Step::*figure) const {
  std::vector<double> values(steps.size());
  std::ranges::transform(steps, values.begin(), figure);
  return values;
}

std::string Trace::text() const {
  std::string whole;
  for (const std::string& piece : texts) whole += piece;
  return whole;
}

Trace make_trace(const LanguageModel& model, std::vector<Step> steps) {
  Trace trace{std::move(steps), {}};
  TextAssembler assembler;
  for (const Step& step : trace.steps)
    trace.texts.push_back(assembler.add(model.text_of(step.token)));
  if (!trace.texts.empty()) trace.texts.back() += assembler.finish();
  return trace;
}

std::string trace_line(std::size_t number, const Step& step, std::optional<std::string_view> text,
                       std::span<const double> probabilities) {
  Json line{{"step", number},
            {"token", step.token},
            {"kept", step.kept},
            {"surprise_bits", step.surprise_bits},
            {"sampled_surprise_bits", step.sampled_surprise_bits}};
  if (!std::isnan(step.mu)) line["mu"] = step.mu;
  if (!std::isnan(step.temperature)) line["temperature"] = step.temperature;
  if (step.unreachable) line["unreachable"] = true;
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
  std::istringstream file(internal::read_text(path, 256 << 20));
  Trace trace;
  try {
    for (std::string text; std::getline(file, text);) {
      if (text.find_first_not_of(" \t\r") == text.npos) continue;
      const nlohmann::json line = internal::parse_data(text, path.string());
      const nlohmann::json& sampled = line.at("sampled_surprise_bits");
      trace.texts.push_back(line.at("text").get<std::string>());
      trace.steps.push_back(
          {counts_in(line.at("token"), max_vocab_size, path.string()).get<Token>(),
           counts_in(line.at("kept"), max_vocab_size, path.string()).get<std::int32_t>(),
           line.at("surprise_bits").get<double>(),
           sampled.is_null() ? INFINITY : sampled.get<double>(), line.value("mu", double{NAN}),
           line.value("unreachable", false), line.value("temperature", double{NAN})});
    }
  } catch (const Json::exception& error) {
    throw InputError(
        fmt::format("{}:{}: the trace is damaged ({}); delete it and run the study again",
                    path.string(), trace.steps.size() + 1, error.what()));
  }
  if (trace.steps.empty()) {
    throw InputError(path.string() + ": the trace is empty; delete it and run the study again");
  }
  return trace;
}

}  // namespace tauloop
