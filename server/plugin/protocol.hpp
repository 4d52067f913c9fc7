#pragma once

// How the proxy and the plug-in talk. llama-server drops request fields that it does not know, so
// the proxy writes a request's config to a file, and sends only a handle to it, as the request's
// `top_k`. That is the one whole number which every route passes on to the sampler chain.
//
// Each request has two files in a private folder. Files, unlike a socket, never make llama-server
// wait for the proxy.
//
//   HANDLE.json   From the proxy: a SamplingJob.
//   HANDLE.jsonl  From the plug-in: a line for each event of each sequence. All have `sequence`, a
//                 number that no other sequence has. A token's line has `step`, `choice`,
//                 `surprise`, `mu`, `tau`, `temperature`, `suspected` and `looping`, and is written
//                 before llama-server sends the token. Speculative decoding may take steps back: a
//                 line then replaces the steps from its own onward. A failure's line has `error`.

#include <nlohmann/json.hpp>

#include <cstdint>
#include <filesystem>
#include <string>

namespace tauloop::server {

/// The environment variable that names the folder.
inline constexpr const char* folder_variable = "TAULOOP_SERVE_FOLDER";

/// Handles go from here to just under 2,000,000,000. No vocabulary is that large, and the range
/// leaves out INT_MAX, which some clients send for "no top-k".
inline constexpr std::int32_t first_handle = 1'000'000'001;
inline constexpr std::int32_t last_handle = 1'999'999'999;

struct SamplingJob {
  std::string config;  ///< As Config::json gives it.
  std::uint64_t seed = 0;

  /// llama-server gives choice i of a request the request's seed plus i. The proxy sends it the
  /// seed 0, so the plug-in learns i, and draws from stream i of the real seed.
  std::uint32_t choices = 1;

  bool probabilities = false;  ///< Leave the sampled distribution for llama-server to report.
  bool texts = false;  ///< Add each token's `bytes` to its line, and the `prompt` to the first.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SamplingJob, config, seed, choices, probabilities, texts)

inline std::filesystem::path job_file(const std::filesystem::path& folder, std::int32_t handle) {
  return folder / (std::to_string(handle) + ".json");
}

inline std::filesystem::path events_file(const std::filesystem::path& folder, std::int32_t handle) {
  return folder / (std::to_string(handle) + ".jsonl");
}

}  // namespace tauloop::server
