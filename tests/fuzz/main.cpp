// One libFuzzer program for every target; TAULOOP_FUZZ names one. fuzz.py runs it.

#include "targets.hpp"

#include <tauloop/core/error.hpp>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>

void tauloop::fuzz::require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", what);
  std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tauloop::fuzz;
  static const auto target = std::map<std::string, void (*)(const std::string&)>{
      {"config", config},
      {"study", study},
      {"import", import_file},
      {"npy", npy},
      {"state", state},
      {"safetensors", safetensors},
      {"results", results},
      {"sampler", sampler},
      {"tokenizer", tokenizer},
      {"prompts", prompt_list},
      {"request", request},
      {"events", events},
      {"scan", scan}}.at(std::getenv("TAULOOP_FUZZ"));
  try {
    target({data, data + size});
  } catch (const tauloop::Error&) {
    return 0;
  }
  return 0;
}
