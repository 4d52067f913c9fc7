#pragma once

// How the proxy and the plug-in talk. llama-server drops request fields that it does not know, so
// the proxy writes a request's config to a file, and sends only a handle to it, as the request's
// `top_k`. That is the one whole number which every route passes on to the sampler chain. On some
// routes of older builds a request cannot turn --mirostat off, and that chain has no top-k. So
// there the handle is the temperature too.
//
// Each attempt at a request has two files in a private folder. Files, unlike a socket, never make
// llama-server wait for the proxy.
//
//   HANDLE.json   From the proxy: a SamplingJob.
//   HANDLE.jsonl  From the plug-in: a line for each report. A line with `step` is a StepReport, and
//                 is written before llama-server sends that token. One with `choice` is a
//                 StartReport. One with `error` is a failure. One with `cannot_end` says that a
//                 sequence goes on after its rewind, since a grammar allows no end. If a line
//                 cannot be written, the file is made read-only, which takes no room.
//
// A sampler cannot make llama-server go back. So for a rewind the proxy sends the same request
// again, and the plug-in forces the tokens that are kept. That takes a decoding step for each, but
// it leaves every grammar, parser and count as it was, on any route and with any kind of model.

#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace tauloop::server {

/// The environment variable that names the folder.
inline constexpr const char* folder_variable = "TAULOOP_SERVE_FOLDER";

/// No vocabulary is as large as a handle, and none is INT_MAX, which some clients send for "no
/// top-k". They are so far apart that a float holds each exactly.
inline constexpr std::int32_t first_handle = 1'000'000'128;
inline constexpr std::int32_t handle_step = 128;
inline constexpr std::int32_t handles = 7'800'000;

inline bool is_handle(double value) {
  return value >= first_handle && value < first_handle + handle_step * handles &&
         std::fmod(value, handle_step) == 0;
}

inline bool has_failed(const struct stat& reports) { return (reports.st_mode & S_IWUSR) == 0; }

/// A token may be part of a character, which a JSON string cannot hold.
using Bytes = std::vector<unsigned char>;

/// What a sequence is to write again, from its earlier attempts.
struct Script {
  /// Something that was taken back, and is not to be written at this step again.
  struct Discard {
    std::size_t step = 0;
    std::vector<std::int32_t> loop = {};  ///< For the loop guard to remember.
    Bytes banned = {};                    ///< No token may begin this text here.
  };

  std::vector<std::int32_t> tokens;
  /// By step, the first draws that a grammar refused. They are offered again, since only then does
  /// llama.cpp show the sampler the grammar's mask.
  std::map<std::size_t, std::int32_t> refused;
  std::vector<Discard> discards;  ///< In the order of their steps.
  std::size_t reported = 0;       ///< How many of the steps the proxy already has.
  std::size_t settled = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Script::Discard, step, loop, banned)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Script, tokens, refused, discards, reported, settled)

struct SamplingJob {
  std::string config;  ///< As Config::json gives it.
  std::uint64_t seed = 0;

  /// llama-server gives choice i of a request the request's seed plus i. The proxy sends it the
  /// seed 0, so the plug-in learns i, and draws from stream i of the real seed.
  std::uint32_t choices = 1;

  bool probabilities = false;  ///< Leave the sampled distribution for llama-server to report.
  bool texts = false;          ///< Report the tokens' bytes, and the prompt's end.
  bool is_stream = false;
  bool is_chat = false;
  std::vector<std::string> continued = {};     ///< For a chat: as Conversation::continued.
  std::map<std::string, Script> scripts = {};  ///< By the sequence's name.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SamplingJob, config, seed, choices, probabilities, texts,
                                   is_stream, is_chat, continued, scripts)

struct StartReport {
  /// Its name, which follows from its prompt and its choice, and so is the same in each attempt.
  std::string sequence;
  std::uint32_t choice = 0;
  /// Its index in the reply, if llama-server has taken the prompts in order. Those that wait for
  /// a slot can swap.
  std::uint64_t index = 0;
  /// How many sequences with the same prompt and choice started before it. They would get equal
  /// texts from one random stream, so its own is `choice + copy * choices`.
  std::uint64_t copy = 0;
  Bytes prompt = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StartReport, sequence, choice, index, copy, prompt)

/// NaN if the step does not have it. In JSON that is null.
struct Figure {
  double value = NAN;

  friend void to_json(nlohmann::json& json, Figure figure) { json = figure.value; }
  friend void from_json(const nlohmann::json& json, Figure& figure) {
    figure.value = json.is_null() ? NAN : json.get<double>();
  }
};

struct StepReport {
  std::string sequence;
  /// Speculative decoding may take steps back. A report then replaces those from its own onward.
  std::size_t step = 0;
  std::int32_t token = 0;
  std::int32_t first_draw = 0;  ///< It differs from the token if a grammar refused it.
  std::size_t settled = 0;      ///< No rewind will touch this many of the first steps.

  Figure surprise, mu, tau, temperature;
  Bytes piece = {};
  bool suspected = false;
  bool looping = false;
  bool is_steered = false;  ///< The guard is pushing against a text that it still suspects.
  bool is_stopped = false;  ///< By `action: stop`.

  /// If not 0, this many steps are to be taken back, and then these tokens written.
  std::size_t rewind = 0;
  std::vector<std::int32_t> then = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepReport, sequence, step, token, first_draw, settled, surprise,
                                   mu, tau, temperature, piece, suspected, looping, is_steered,
                                   is_stopped, rewind, then)

inline std::filesystem::path job_file(const std::filesystem::path& folder, std::int32_t handle) {
  return folder / (std::to_string(handle) + ".json");
}

inline std::filesystem::path reports_file(const std::filesystem::path& folder,
                                          std::int32_t handle) {
  return folder / (std::to_string(handle) + ".jsonl");
}

}  // namespace tauloop::server
