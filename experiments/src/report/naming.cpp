#include "report/naming.hpp"

#include "report/markup.hpp"

#include <tauloop/io/json.hpp>

#include <fmt/format.h>

#include <array>
#include <numbers>

namespace tauloop::report {
namespace {

using internal::Json;

std::string spelled(const Json& value) {
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : internal::dumped(value);
}

/// A number, auto or a band.
std::string spelled_tau(const Json& tau) {
  if (!tau.is_object()) return spelled(tau);
  if (!tau.contains("min")) return "at most " + spelled(tau["max"]);
  if (!tau.contains("max")) return "at least " + spelled(tau["min"]);
  return fmt::format("{} to {}", spelled(tau["min"]), spelled(tau["max"]));
}

std::string spelled_schedule(const Json& points) {
  std::vector<std::string> words;
  for (const Json& point : points)
    words.push_back(
        fmt::format("{} at token {}", spelled(point.at("tau")), spelled(point.at("at"))));
  return fmt::format("schedule {}", fmt::join(words, " to "));
}

void add_changes(const Json& config, const Json& defaults, const std::string& prefix,
                 std::vector<std::string>& words) {
  for (const auto& setting : config.items()) {
    const Json usual = defaults.is_object() ? defaults.value(setting.key(), Json()) : Json();
    if (setting.value() == usual || setting.key() == "controller") continue;
    if (setting.value().is_object()) {
      add_changes(setting.value(), usual, prefix + setting.key() + ".", words);
    } else {
      words.push_back(fmt::format("{}{} {}", prefix, setting.key(), spelled(setting.value())));
    }
  }
}

std::string settings_of(const Arm& arm, const Json& config) {
  if (arm.human()) return "the prompts' references";
  static const Json defaults = Json::parse(Config::parse("").json());
  std::vector<std::string> words;
  if (!arm.python.empty()) words.push_back(arm.python);
  if (const Json& controller = config.at("controller"); controller.is_object()) {
    words.push_back(controller.at("type"));
    for (const char* key : {"tau", "target", "eta"}) {
      const bool schedule_sets_it =
          key == std::string_view("tau") &&
          controller.value(Json::json_pointer("/schedule/0/at"), 1.0) == 0;
      if (controller.contains(key) && !schedule_sets_it)
        words.push_back(fmt::format("{} {}", key, spelled_tau(controller[key])));
    }
    if (controller.contains("schedule")) words.push_back(spelled_schedule(controller["schedule"]));
    if (controller.contains("sections")) words.emplace_back("sections");
    if (arm.target.feedback == Distribution::sampled) words.emplace_back("feedback sampled");
  }
  add_changes(config, defaults, "", words);
  return words.empty() ? "plain sampling"
                       : shortened(fmt::format("{}", fmt::join(words, ", ")), 160);
}

/// Nothing if the runs are at the target.
std::string miss_in_words(const Arm& arm, double target) {
  const double miss = arm.mean_of(column::cross_entropy).mean - target;
  const auto near = static_cast<std::size_t>(std::ranges::count_if(arm.runs, [&](const Run& run) {
    return std::abs(run.measures[column::cross_entropy] - target) <= match_run_tolerance;
  }));
  if (std::abs(miss) <= match_tolerance && 2 * near >= arm.runs.size()) return "";
  return fmt::format(
      "its mean is {:.2f} bits {} the target, and {} of {} runs are within {} bit of it",
      std::abs(miss), miss < 0 ? "below" : "above", near, arm.runs.size(), match_run_tolerance);
}

void name_matched(Arm& arm, double target) {
  const auto& [key, value] = arm.swept.back();
  const std::string miss = miss_in_words(arm, target);
  std::vector<std::string> problems;
  std::string mark;
  if (!miss.empty()) {
    problems.push_back(miss);
    mark = fmt::format(" (missed target {})", target);
  }
  if (arm.matched_at_edge) {
    problems.push_back(
        fmt::format("the search ended at the edge of its range, at {} {}", key, value));
    if (mark.empty()) mark = " (edge of range)";
  }
  arm.match_problem = fmt::format("{}", fmt::join(problems, "; "));
  arm.name = fmt::format("{} at {:.2f} bits{}", label_with(arm.sampler, arm.swept),
                         arm.mean_of(column::cross_entropy).mean, mark);
}

}  // namespace

void name_arm(Arm& arm, const Json& config) {
  arm.name = arm.label;
  arm.settings = settings_of(arm, config);
  if (arm.matched_cross_entropy) name_matched(arm, *arm.matched_cross_entropy);
}

std::string sampler_colour(std::size_t number) {
  // Okabe and Ito's colours, and then Paul Tol's: both sets were made for the colour-blind.
  constexpr std::array<const char*, 16> palette{
      "0072B2", "E69F00", "009E73", "CC79A7", "56B4E9", "D55E00", "332288", "999933",
      "882255", "44AA99", "AA4499", "661100", "117733", "EE3377", "6699CC", "997700"};
  if (number < palette.size()) return palette[number];
  // Further hues go round by the golden angle, so that neighbours differ most and none comes again.
  const double hue = 2 * std::numbers::pi * std::numbers::phi * static_cast<double>(number);
  const double lightness = 95 + 15 * static_cast<double>(number % 5);
  std::string colour;
  for (const double channel : {0.0, 1.0, 2.0}) {
    colour += fmt::format(
        "{:02X}", std::lround(lightness + 85 * std::cos(hue - channel * 2 * std::numbers::pi / 3)));
  }
  return colour;
}

}  // namespace tauloop::report
