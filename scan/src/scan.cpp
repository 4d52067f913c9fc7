#include <tauloop/scan/scan.hpp>

#include "fields.hpp"
#include "formats.hpp"

#include <fmt/core.h>

namespace tauloop::scanning {
namespace {

/// Nothing after a loop can change the finding, so it is not read.
void feed_until_loop(LoopDetector& detector, std::string_view text) {
  constexpr std::size_t at_once = 1024;
  for (std::size_t done = 0; done < text.size() && detector.highest() != Verdict::loop;
       done += at_once)
    detector.feed(text.substr(done, at_once));
}

/// Returns whether the detector's verdict is higher than the finding's was.
bool take_verdict(const LoopDetector& detector, Finding& finding) {
  const std::optional<TextOffset> start = detector.loop_start();
  if (!start || detector.highest() <= finding.verdict) return false;
  finding.verdict = detector.highest();
  finding.loop_start = start->characters;
  return true;
}

bool is_sound_by_itself(std::string_view text, int patience) {
  LoopDetector detector({}, patience);
  feed_until_loop(detector, text);
  return detector.highest() == Verdict::sound;
}

/// Returns whether the text has raised the finding's verdict.
bool judge(std::string_view text, std::string_view prompt, int patience, Finding& finding) {
  if (text.empty() || finding.verdict == Verdict::loop) return false;
  finding.is_empty = false;
  // A prompt only ever excuses, and a long conversation takes longer to copy than a turn to read.
  if (prompt.size() > 256 * text.size() && is_sound_by_itself(text, patience)) return false;
  LoopDetector detector(prompt, patience);
  feed_until_loop(detector, text);
  return take_verdict(detector, finding);
}

Finding finding_of(const Text& text, const lists::Place& place, int patience) {
  Finding finding{place, text.choice, text.turn};
  if (judge(text.content, text.prompt, patience, finding) && text.has_channels)
    finding.channel = "content";
  if (judge(text.reasoning, text.prompt, patience, finding)) finding.channel = "reasoning";
  for (std::size_t call = 0; call < text.tool_calls.size(); ++call) {
    if (judge(text.tool_calls[call], text.prompt, patience, finding))
      finding.channel = fmt::format("tool_calls.{}", call);
  }
  return finding;
}

void scan_one_text(lists::Input& input, int patience, const Listener& listener) {
  Finding finding{.place = {input.name(), 1}, .is_empty = input.hold(1).empty()};
  LoopDetector detector({}, patience);
  while (detector.highest() != Verdict::loop && !input.hold(1).empty()) {
    feed_until_loop(detector, input.held());
    input.skip(input.held().size());
  }
  take_verdict(detector, finding);
  listener.found(finding);
}

void scan_lines(lists::Input& input, int patience, const Listener& listener) {
  lists::for_each_line(input, [&](std::string_view line, std::uint64_t number) {
    Finding finding{.place = {input.name(), number}};
    judge(line, {}, patience, finding);
    listener.found(finding);
  });
}

}  // namespace

void scan(lists::Input& input, const Options& options, const Listener& listener) {
  Fields fields(options);
  const auto add = [&](lists::Record record) {
    fields.read(record, [&](const Text& text) {
      listener.found(finding_of(text, record.place, options.patience));
    });
  };
  const lists::ListFile file{
      .input = input,
      .text_columns = fields.text_columns(),
      .advice_on_columns = "name the texts' column with --field",
      .add = add,
      .note = listener.note,
      .is_record = [&](const nlohmann::json& value) { return fields.is_record(value); },
      .is_log = true};
  switch (const lists::Format format = format_for(file, options)) {
    case lists::Format::text:
      return (options.lines ? scan_lines : scan_one_text)(input, options.patience, listener);
    case lists::Format::json:
      lists::read_json(file);
      break;
    case lists::Format::yaml:
      lists::read_yaml(file);
      break;
    case lists::Format::csv:
    case lists::Format::tsv:
      if (!input.hold(1).empty())
        lists::read_table(file, format == lists::Format::csv ? ',' : '\t');
  }
  fields.finish();
}

}  // namespace tauloop::scanning
