#include "study/stored_runs.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/core.h>

namespace tauloop::study {
namespace {

namespace fs = std::filesystem;

/// Some tokenizers drop a text's last white space, so that alone is not counted as missing.
void require_all_of(const std::string& text, const Trace& trace, const fs::path& path) {
  const std::string read = trace.text();
  if (!text.starts_with(read) || internal::trimmed(text).size() <= internal::trimmed(read).size())
    return;
  throw InputError(fmt::format("{}: the trace is damaged (it ends after {} of its text's {} bytes)",
                               path.string(), read.size(), text.size()));
}

StoredRun checked(Trace trace, const fs::path& path, int tokens, const StopRules& rules,
                  std::span<const Token> end_of_text) {
  Reply reply = reply_in(trace, rules, end_of_text);
  const std::ptrdiff_t steps = std::ssize(trace.steps);
  if (steps > tokens || (steps < tokens && reply.finish == Finish::length)) {
    throw InputError(fmt::format("{}: the trace is damaged (it has {} steps, but its run had {})",
                                 path.string(), steps, tokens));
  }
  return {std::move(trace), std::move(reply)};
}

/// Format 1 did not keep the ids that end a text, so there one is known by how special tokens are
/// spelled: <|im_end|>, </s>, [EOS].
bool looks_special(std::string_view text) {
  return text.size() > 3 && ((text.starts_with('<') && text.ends_with('>')) ||
                             (text.starts_with('[') && text.ends_with(']')));
}

}  // namespace

StoredRun read_generated(const fs::path& path, int tokens, const StopRules& rules,
                         std::span<const Token> end_of_text) {
  return checked(read_trace(path), path, tokens, rules, end_of_text);
}

StoredRun read_run(const fs::path& folder, const Manifest& manifest, const Manifest::Run& run) {
  const fs::path path = Manifest::trace_in(folder, run.id);
  const Manifest::Arm& arm = manifest.arms[run.arm];
  Trace trace = read_trace(path);
  if (arm.human()) {
    if (std::ssize(trace.steps) < arm.tokens)
      require_all_of(manifest.prompts[run.prompt].reference, trace, path);
    return {std::move(trace), std::nullopt};
  }
  std::vector<Token> end_of_text = manifest.models[arm.model].end_of_text;
  // The last text also holds any bytes before it that made no whole character.
  const std::string& last = trace.texts.back();
  if (manifest.format == 1 &&
      looks_special(last.substr(std::min(last.size(), last.find_first_of("<[")))))
    end_of_text = {trace.steps.back().token};
  return checked(std::move(trace), path, arm.tokens, manifest.stop, end_of_text);
}

std::optional<Trace> read_judge_trace(const fs::path& folder, const Manifest& manifest,
                                      const Manifest::Run& run, const Trace& judged) {
  const std::string& judge = manifest.arms[run.arm].judge;
  const fs::path path = Manifest::judge_trace_in(folder, run.id, judge);
  if (judge.empty() || !fs::exists(path)) return std::nullopt;
  Trace judge_trace = read_trace(path);
  require_all_of(judged.text(), judge_trace, path);
  return judge_trace;
}

}  // namespace tauloop::study
