#include "subcommands.hpp"
#include "summary.hpp"
#include "terminal.hpp"

#include <tauloop/experiments/generation.hpp>
#include <tauloop/experiments/npy.hpp>
#include <tauloop/experiments/text.hpp>
#include <tauloop/experiments/trace.hpp>
#include <tauloop/internal/files.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

namespace tauloop::cli {
namespace {

struct Shade {
  double below_bits;
  const char* escape;
  const char* label;
};

/// Blue to orange, which the colour-blind can tell apart, on dark and light backgrounds.
constexpr std::array<Shade, 4> shades{{{1, "\x1b[38;5;33m", "under 1"},
                                       {4, "\x1b[39m", "1 to 4"},
                                       {8, "\x1b[38;5;172m", "4 to 8"},
                                       {DBL_MAX, "\x1b[1;38;5;202m", "over 8"}}};

/// Streams tokens to stdout as whole characters.
class TextPrinter {
 public:
  explicit TextPrinter(bool color) : color_(color) {}

  void add(std::string_view bytes, double surprise_bits) {
    std::string text = assembler_.add(bytes);
    if (terminal_) {  // The model's control characters must not drive the terminal.
      std::ranges::replace_if(
          text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }, ' ');
    }
    const Shade& shade =
        *std::ranges::find_if(shades, [&](const Shade& s) { return surprise_bits < s.below_bits; });
    print(color_ ? shade.escape + text + "\x1b[0m" : text);
  }

  void finish() { print(assembler_.finish() + (terminal_ ? "\n" : "")); }

  std::string legend() const {
    std::string text = "\nsurprise      ";
    for (const Shade& shade : shades)
      text += fmt::format(" {}{}\x1b[0m ", shade.escape, shade.label);
    return color_ && isatty(STDERR_FILENO) != 0 ? text + "(bits)" : "";
  }

 private:
  bool color_;
  bool terminal_ = isatty(STDOUT_FILENO) != 0;
  TextAssembler assembler_;
};

}  // namespace

std::string TextArguments::load() const {
  return file ? internal::read_text(*file, max_text_bytes) : text.value_or("");
}

void generate(const GenerateArguments& arguments) {
  const Config config = arguments.config.load();
  if (!arguments.prompt.given())
    throw InputError("generate needs --prompt TEXT or --prompt-file FILE");
  const std::string prompt_text = arguments.prompt.load();
  std::optional<internal::OutputFile> trace;
  if (arguments.trace) trace.emplace(*arguments.trace);

  const auto model = arguments.model.open();
  const ModelInfo& info = model->info();
  const auto prompt = encode_prompt(*model, prompt_text, arguments.max_tokens, "the prompt");
  std::optional<NpyWriter> saved;
  if (arguments.save_logits)
    saved.emplace(*arguments.save_logits, static_cast<std::size_t>(info.vocab_size));

  Sampler sampler(config.pipeline().with_vocabulary(vocabulary_of(*model)), info.vocab_size,
                  config.seed());
  TextPrinter printer(arguments.color == "always" || (arguments.color == "auto" && wants_color()));
  std::vector<Step> steps;
  std::string warning;
  bool ended = false;
  bool unread = false;
  const auto began = std::chrono::steady_clock::now();
  try {
    tauloop::generate(*model, sampler, prompt, arguments.max_tokens,
                      [&](const Step& step, std::span<const float> logits) {
                        if (saved) saved->append(logits);
                        steps.push_back(step);
                        if (step.unreachable && warning.empty())
                          warning = unreachable_warning(sampler.state());
                        ended = !arguments.ignore_eos &&
                                std::ranges::count(info.end_of_text, step.token) > 0;
                        if (!ended) printer.add(model->text_of(step.token), step.surprise_bits);
                        return !ended && !interrupted();
                      });
    printer.finish();
  } catch (const PipeClosed&) {
    unread = true;
  } catch (const RowError& error) {
    throw Error(fmt::format("step {}: {}", steps.size(), error.what()));
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - began;
  const Trace made = make_trace(*model, steps);
  const Target target = Target::of(config.pipeline());
  if (trace) {
    trace->write(trace_lines(made));
    trace->commit();
  }
  if (saved) saved->commit();
  if (unread) return;

  note(fmt::format(
      "\n{}\nspeed          {:.1f} tokens a second ({} tokens in {:.1f} s{})\nseed           {}{}",
      summary_of(measure(made, target), target), static_cast<double>(steps.size()) / time.count(),
      steps.size(), time.count(), ended ? ", ending at end-of-text; see --ignore-eos" : "",
      sampler.state().seed.value, printer.legend()));
  if (!warning.empty()) note(warning);
  stop_if_interrupted();
}

}  // namespace tauloop::cli
