// Files are written in the working folder, which is the fuzzer's own.

#include "embedded/safetensors.hpp"
#include "embedded/tokenizer.hpp"
#include "report/analysis.hpp"
#include "report/page.hpp"
#include "report/ratings.hpp"
#include "report/results.hpp"
#include "targets.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/experiments/manifest.hpp>
#include <tauloop/experiments/npy.hpp>
#include <tauloop/internal/import.hpp>
#include <tauloop/models/text.hpp>

#include <array>
#include <cstring>
#include <fstream>

namespace tauloop::fuzz {
namespace {

std::string file_of(const std::string& bytes, const std::string& name = "input") {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

/// The parts of the input, between lines of "====".
std::vector<std::string> parts_of(const std::string& bytes, std::size_t count) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; parts.size() < count;) {
    const std::size_t end = std::min(bytes.find("\n====\n", start), bytes.size());
    parts.push_back(bytes.substr(start, end - start));
    start = std::min(end + 6, bytes.size());
  }
  return parts;
}

void take_steps(Sampler& sampler) {
  std::vector<float> row(static_cast<std::size_t>(sampler.vocab_size()));
  for (std::size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(i % 5);
  for (int step = 0; step < 4; ++step) {
    const Token token = sampler.sample(row).token;
    require(token >= 0 && token < sampler.vocab_size(), "a token is in the vocabulary");
  }
}

}  // namespace

void config(const std::string& bytes) {
  const Config read = Config::parse(bytes);
  const std::vector<std::string> texts{"a", " the", "\n", ":", "b", "", "\xFF", "c"};
  Sampler sampler(read.with_vocabulary(texts).pipeline(), 8, {1});
  take_steps(sampler);
  try {
    require(Config::parse(read.json()).json() == read.json(), "a config's JSON is the same config");
  } catch (const Error&) {
    require(false, "a config's JSON is a config");
  }
}

void study(const std::string& bytes) {
  // A study names files, and a device's would never end.
  if (bytes.find("dev") != bytes.npos || bytes.find("proc") != bytes.npos) return;
  const std::vector<std::string> parts = parts_of(bytes, 2);
  for (const char* name :
       {"list.txt", "list.jsonl", "list.json", "list.yaml", "list.csv", "list.tsv"})
    file_of(parts[1], name);
  Manifest::plan(Study::load(file_of(parts[0])));
}

void prompt_list(const std::string& bytes) {
  // The last byte picks the file's kind.
  constexpr std::array<const char*, 4> names{"list.csv", "list.tsv", "list.json", "list.jsonl"};
  if (bytes.empty() || bytes.find("_file") != bytes.npos) return;
  const std::string name = file_of(bytes.substr(0, bytes.size() - 1),
                                   names[static_cast<unsigned char>(bytes.back()) % names.size()]);
  const Study read =
      Study::load(file_of("models: {name: a, chat: true}\nsamplers: {name: b}\nprompts: " + name));
  for (const StudyPrompt& prompt : read.prompts) {
    for (const std::string& answer : prompt.answers)
      require(is_correct(answer, answer, Scoring::contains), "an answer contains itself");
  }
}

void import_file(const std::string& bytes) {
  // A last byte of 1 to 7 stands for --from.
  const std::size_t engine = bytes.empty() ? 0 : static_cast<unsigned char>(bytes.back());
  const bool named = engine >= 1 && engine <= 7;
  const std::string text = bytes.substr(0, bytes.size() - (named ? 1 : 0));
  const std::string yaml =
      internal::import_settings(text, "input", {named ? internal::engine_names()[engine - 1] : ""})
          .yaml;
  require(yaml.ends_with("TEXT\n"), "the closing comment is last");
}

void npy(const std::string& bytes) {
  NpyReader reader(file_of(bytes));
  Sampler sampler({}, static_cast<int>(std::min<std::size_t>(reader.columns(), 1000)), {1});
  for (std::size_t row = 0; row < reader.rows(); ++row) sampler.sample(reader.row(row));
}

void safetensors(const std::string& bytes) {
  Safetensors file(file_of(bytes));
  std::vector<float> values(6);
  for (const char* name : {"a", "b"}) {
    file.require(name, {2, 3});
    file.read(name, 0, values);
  }
}

void tokenizer(const std::string& bytes) {
  const std::vector<std::string> parts = parts_of(bytes, 3);
  const Tokenizer made(parts[2].empty() ? Tokenizer::parse(parts[1])
                                        : Tokenizer::parse(parts[1], parts[2]));
  require_utf8(parts[0], "the text");
  TextAssembler assembler;
  for (const Token token : made.encode(parts[0])) {
    require(token >= 0 && token < made.size(), "a token is in the vocabulary");
    assembler.add(made.text_of(token));
  }
}

void state(const std::string& bytes) {
  // The last two are saved in formats 2 and 3.
  static const std::array configs{
      Config::parse("{penalties: {presence: 1}, controller: {type: thermostat}}"),
      Config::parse("{controller: {type: adaptive_p, target: 0.3}}"),
      Config::parse("{loop_guard: {patience: 1}, dry: {multiplier: 1, prompt: false}}"),
      Config::parse(
          "controller: {type: cruise, tau: auto, sections: [{begin: [3, 3], end: 4, tau: 1}]}")};
  Sampler sampler(configs[bytes.size() % configs.size()].pipeline(), 8, {1});
  sampler.add_prompt(std::vector<Token>(bytes.size() % 5, 3));
  if (bytes.size() % 3 == 0) take_steps(sampler);

  // The input is XORed onto a good state and its digest mended, or none would get past that.
  std::vector<std::byte> saved = sampler.save();
  for (std::size_t i = 0; i < std::min(bytes.size(), saved.size()); ++i)
    saved[i] ^= static_cast<std::byte>(bytes[i]);
  if (bytes.size() > 300) saved.resize(bytes.size() - 292);
  std::uint64_t digest = 0xCBF29CE484222325;
  for (std::size_t i = 0; i + 8 < saved.size(); ++i)
    digest = (digest ^ std::to_integer<std::uint64_t>(saved[i])) * 0x100000001B3;
  std::memcpy(&saved[saved.size() - 8], &digest, 8);
  sampler.load(saved);
  take_steps(sampler);
  sampler.add_prompt(std::vector<Token>(3));
  require(std::isfinite(sampler.state().control.mu), "mu is finite");
}

void results(const std::string& bytes) {
  const std::vector<std::string> parts = parts_of(bytes, 3);
  for (const char* folder : {"traces", "ratings"}) std::filesystem::create_directories(folder);
  file_of(parts[0], "study.json");
  file_of(parts[1], "traces/0.jsonl");
  file_of(parts[2], "ratings/a.json");
  const report::Results read(".");
  if (read.finished == 0) return;
  const report::Analysis analysis(read);
  report::report_page(read, analysis, {read, analysis}, {report::ratings_figure(read)}, {});
}

}  // namespace tauloop::fuzz
