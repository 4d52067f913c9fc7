#include "inspector.hpp"

#include <tauloop/io/placeholders.hpp>
#include <tauloop/models/text.hpp>
#include <tauloop/models/trace.hpp>

#include <algorithm>
#include <cmath>
#include <map>

namespace tauloop::server {
namespace {

constexpr std::size_t requests_kept = 20;
constexpr std::size_t tokens_in_preview = 12;

std::string_view inspector_asset(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "inspector_assets.inc"
  };
  return files.at(name);
}

/// The page has no data in it. It fetches that, and puts it in as text.
Response page() {
  return {200,
          {{"content-type", "text/html; charset=utf-8"},
           {"content-security-policy",
            "default-src 'none'; connect-src 'self'; img-src data:; style-src 'unsafe-inline'; "
            "script-src 'unsafe-inline'; frame-ancestors 'none'"}},
          internal::fill_placeholders(inspector_asset("inspect.html"), inspector_asset)};
}

/// One figure of each step, or null if no step has it.
Json column_of(const ReportedSequence& sequence, double ReportedStep::*figure) {
  Json values = Json::array();
  bool has_any = false;
  for (const ReportedStep& step : sequence.steps) {
    values.push_back(std::round(step.*figure * 1000) / 1000);  // NaN is written as null.
    has_any = has_any || !std::isnan(step.*figure);
  }
  return has_any ? values : Json();
}

/// A sequence in the form that the report's reader.js shows.
Json run_of(const ReportedSequence& sequence) {
  Trace trace;
  TextAssembler assembler;
  for (const ReportedStep& step : sequence.steps) {
    trace.steps.emplace_back().looping = step.looping;
    trace.texts.push_back(assembler.add(step.bytes));
  }
  return {{"prompt", sequence.prompt_end},
          {"texts", trace.texts},
          {"alarms", trace.alarms()},
          {"surprise", column_of(sequence, &ReportedStep::surprise_bits)},
          {"mu", column_of(sequence, &ReportedStep::mu)},
          {"tau", column_of(sequence, &ReportedStep::tau)},
          {"temperature", column_of(sequence, &ReportedStep::temperature)}};
}

std::string preview_of(const ReportedSequence& sequence) {
  TextAssembler assembler;
  std::string text;
  for (std::size_t step = 0; step < std::min(sequence.steps.size(), tokens_in_preview); ++step)
    text += assembler.add(sequence.steps[step].bytes);
  return text;
}

}  // namespace

bool Inspector::has_route(const std::string& path) {
  return path == "/inspect" || path.starts_with("/inspect/");
}

void Inspector::add(std::shared_ptr<Generation> generation, std::string label) {
  const std::scoped_lock lock(mutex_);
  entries_.push_front({std::move(generation), std::move(label)});
  if (entries_.size() > requests_kept) entries_.pop_back();
}

std::deque<Inspector::Entry> Inspector::latest() {
  const std::scoped_lock lock(mutex_);
  return entries_;
}

Response Inspector::get(const std::string& path) {
  if (path == "/inspect" || path == "/inspect/") return page();
  Json list = Json::array();
  for (const Entry& entry : latest()) {
    const bool finished = entry.generation->is_finished();
    for (const auto& [number, sequence] : entry.generation->sequences()) {
      if (sequence.steps.empty()) continue;
      if (path == "/inspect/replies/" + std::to_string(number))
        return json_response(run_of(sequence));
      Json row{{"number", number},
               {"settings", entry.label},
               {"finished", finished},
               {"start", preview_of(sequence)}};
      row.update(figures_of({&sequence}));
      list.push_back(std::move(row));
    }
  }
  if (path != "/inspect/replies")
    throw RequestError(404, "there is no such reply, or it is no longer kept");
  return json_response(list);
}

}  // namespace tauloop::server
