#include "inspector.hpp"

#include "figures.hpp"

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
Json column_of(const Draft& draft, Figure StepReport::*figure) {
  Json values = Json::array();
  bool has_any = false;
  for (const Draft::Step& step : draft.steps()) {
    const double value = (step.*figure).value;
    const bool has = !std::isnan(value);
    values.push_back(has ? Json(std::round(value * 1000) / 1000) : Json());
    has_any = has_any || has;
  }
  return has_any ? values : Json();
}

std::string text_of(const Bytes& bytes) { return {bytes.begin(), bytes.end()}; }

/// A draft in the form that the report's reader.js shows, and what only this page adds.
Json run_of(const Draft& draft, const Settings& settings) {
  Trace trace;
  TextAssembler assembler;
  for (const Draft::Step& step : draft.steps()) {
    trace.steps.emplace_back().looping = step.looping;
    trace.texts.push_back(assembler.add(text_of(step.piece)));
  }
  Json run{{"prompt", text_of(draft.start().prompt)},
           {"texts", trace.texts},
           {"alarms", trace.alarms()}};
  for (const auto& [name, figure] : {std::pair("surprise", &StepReport::surprise),
                                     {"mu", &StepReport::mu},
                                     {"tau", &StepReport::tau},
                                     {"temperature", &StepReport::temperature}})
    run[name] = column_of(draft, figure);
  run["discarded"] = Json::array();
  for (const Draft::Discard& discard : draft.discards()) {
    run["discarded"].push_back({{"at", discard.place},
                                {"tokens", tokens_in(discard.steps)},
                                {"text", server::text_of(discard.steps)}});
  }
  run["settings"] = settings.summary();
  run["settings"]["config"] = Json::parse(settings.config.json());
  return run;
}

std::string preview_of(const Draft& draft) {
  TextAssembler assembler;
  std::string text;
  for (std::size_t step = 0; step < std::min(draft.steps().size(), tokens_in_preview); ++step)
    text += assembler.add(text_of(draft.steps()[step].piece));
  return text;
}

std::string label_of(const Settings& settings) {
  if (!settings.preset.empty()) return settings.preset;
  if (settings.source == "config") return "--config";
  return settings.source == "tauloop" ? "the request's config" : "the front end's";
}

}  // namespace

bool Inspector::has_route(const std::string& path) {
  return path == "/inspect" || path.starts_with("/inspect/");
}

void Inspector::add(std::shared_ptr<Drafts> drafts, Settings settings) {
  const std::scoped_lock lock(mutex_);
  entries_.push_front({std::move(drafts), std::make_shared<const Settings>(std::move(settings))});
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
    const bool finished = entry.drafts->is_finished();
    for (const Draft& draft : entry.drafts->copy()) {
      if (draft.steps().empty()) continue;
      if (path == "/inspect/replies/" + std::to_string(draft.number()))
        return json_response(run_of(draft, *entry.settings));
      Json row{{"number", draft.number()},
               {"settings", label_of(*entry.settings)},
               {"finished", finished},
               {"start", preview_of(draft)}};
      Figures figures;
      figures.add(draft);
      row.update(figures.json());
      list.push_back(std::move(row));
    }
  }
  if (path != "/inspect/replies")
    throw RequestError(404, "there is no such reply, or it is no longer kept");
  return json_response(list);
}

}  // namespace tauloop::server
