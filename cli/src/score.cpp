#include "subcommands.hpp"
#include "summary.hpp"
#include "terminal.hpp"

#include <tauloop/experiments/scoring.hpp>
#include <tauloop/experiments/text.hpp>
#include <tauloop/internal/files.hpp>

#include <fmt/core.h>

namespace tauloop::cli {

void score(const ScoreArguments& arguments) {
  const Config config = arguments.config.load();
  const std::string text = arguments.text.load();
  if (text.empty())
    throw InputError(arguments.text.given() ? "the text is empty"
                                            : "score needs a FILE, or --text TEXT");
  require_utf8(text, arguments.text.file.value_or("the text"));
  const std::string prompt_text = arguments.prompt.load();
  std::optional<internal::OutputFile> trace_file;
  if (arguments.trace) trace_file.emplace(*arguments.trace);

  const auto model = arguments.model.open();
  const ModelInfo& info = model->info();
  if (!arguments.prompt.given() && info.end_of_text.empty())
    throw InputError("this model has no end-of-text token to start from; give a --prompt");
  const std::vector<Token> prompt = arguments.prompt.given()
                                        ? encode_prompt(*model, prompt_text, 0, "the prompt")
                                        : std::vector{info.end_of_text[0]};
  const std::vector<Token> tokens = model->encode(text);
  if (prompt.size() + tokens.size() > static_cast<std::size_t>(info.context) + 1) {
    note(
        fmt::format("note: the text is longer than the context of {}, so later tokens are scored "
                    "after the {} to {} before them",
                    info.context, info.context / 2, info.context));
  }
  Sampler sampler(config.pipeline().with_vocabulary(vocabulary_of(*model)), info.vocab_size,
                  config.seed());
  const Trace trace =
      make_trace(*model, tauloop::score(*model, sampler, prompt, tokens, progress_bar()));
  if (trace_file) {
    trace_file->write(trace_lines(trace));
    trace_file->commit();
  }
  const Target target = Target::of(config.pipeline());
  const Measures measures = measure(trace, target);
  print(arguments.json
            ? json_of(measures) + "\n"
            : fmt::format("tokens         {}\n{}\n", tokens.size(), summary_of(measures, target)));
}

}  // namespace tauloop::cli
