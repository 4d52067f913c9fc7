#pragma once

// The groups of flags that several subcommands share.

#include <tauloop/configs/config.hpp>
#include <tauloop/experiments/extensions.hpp>
#include <tauloop/models/prompt.hpp>
#include <tauloop/models/stopping.hpp>

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::cli {

struct ConfigArguments {
  std::optional<std::string> source;
  Config::Overrides overrides;
  std::optional<std::string> seed;

  Config load() const;
};

/// Prints a config's warnings.
void warn_about(const Config& config);

/// Text that is given on the command line, or in a file.
struct TextArguments {
  std::optional<std::string> text;
  std::optional<std::string> file;

  bool given() const { return text || file; }
  std::string load() const;
};

struct PromptArguments {
  TextArguments text;
  std::optional<std::string> messages;  ///< A file.
  std::optional<std::string> system;

  bool given() const { return text.given() || messages; }

  /// Throws InputError, which names the subcommand, if none was given.
  Prompt load(const char* subcommand) const;
};

struct ModelArguments : ModelOptions {
  Extensions extensions;

  /// A conversation or a system message needs the chat template, so either stands for --chat.
  std::unique_ptr<LanguageModel> open(const PromptArguments& prompt) const;
};

struct StopArguments {
  bool ignore_eos = false;
  std::vector<std::string> texts;

  StopRules load() const;
};

/// Encodes a prompt that `further` tokens will follow, and warns if it lacks a needed BOS token.
std::vector<Token> encode_and_check(const LanguageModel& model, const Prompt& prompt, int further);

using Files = std::initializer_list<std::optional<std::string>>;

/// Throws InputError if an output would replace an input, another output or one of the model's
/// files. Removes what a killed command had half written of the outputs.
void prepare_outputs(Files outputs, Files inputs, const std::string& model);

}  // namespace tauloop::cli
