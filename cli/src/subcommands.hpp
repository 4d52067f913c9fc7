#pragma once

// What each subcommand is given. command.cpp fills these in from the command line, and is the only
// file that pays for compiling the parser.

#include "arguments.hpp"
#include "terminal.hpp"

#include <tauloop/experiments/report.hpp>
#include <tauloop/experiments/runner.hpp>
#include <tauloop/scan/scan.hpp>
#include <tauloop/server/serve.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::cli {

struct GenerateArguments {
  ConfigArguments config;
  ModelArguments model;
  PromptArguments prompt;
  int max_tokens = 200;
  StopArguments stop;
  std::string color = "auto";
  std::optional<std::string> trace;
  std::optional<std::string> save_logits;
};
void generate(const GenerateArguments& arguments);

struct ServeArguments {
  ConfigArguments config;
  server::Options options;
};
void serve(const ServeArguments& arguments);

struct ReplayArguments {
  ConfigArguments config;
  std::string logits;
  std::optional<std::string> tokens;
  std::optional<int> vocab_size;
  bool probabilities = false;
  std::string device = "cpu";
};
void replay(const ReplayArguments& arguments);

struct ExplainArguments {
  ConfigArguments config;
  bool json = false;
};
void explain(const ExplainArguments& arguments);

struct ImportArguments {
  std::string source;
  std::string engine;
  std::string section;
  std::string revision = "main";
  bool strict = false;
};
void import_from(const ImportArguments& arguments);

struct SchemaArguments {
  std::string kind = "config";
  bool markdown = false;
};
void schema(const SchemaArguments& arguments);

struct ExperimentArguments {
  std::string study;
  RunnerOptions options;
  bool dry_run = false;
};
void experiment(const ExperimentArguments& arguments);

struct ScoreArguments {
  ConfigArguments config;
  ModelArguments model;
  TextArguments text;
  PromptArguments prompt;
  bool json = false;
  std::optional<std::string> trace;
};
void score(const ScoreArguments& arguments);

struct ScanArguments {
  std::vector<std::string> files;
  scanning::Options options;
};
void scan(const ScanArguments& arguments);

struct CalibrateArguments {
  ConfigArguments config;
  ModelArguments model;
  PromptArguments prompt;
  std::optional<std::string> sample;
  std::optional<std::string> write;
  std::string controller = "cruise";
  StopArguments stop;
  int tokens = 150;
  int runs = 8;
};
void calibrate(const CalibrateArguments& arguments);

struct ReportArguments {
  std::string folder;
};
void report(const ReportArguments& arguments);

/// The same, for a folder that is locked already.
void report_on(const std::filesystem::path& folder);

struct RateArguments {
  std::string folder;
  std::optional<std::string> page;
  SheetOptions sheet;
  int seed = 1;
};
void rate(const RateArguments& arguments);

}  // namespace tauloop::cli
