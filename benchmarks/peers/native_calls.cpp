// Lets python_speed.py time the C++ call in its own process, on the very same row.

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>

#include <chrono>

extern "C" double seconds_in_cpp(const char* yaml, const float* row, int size, int calls) {
  tauloop::Sampler sampler(tauloop::Config::parse(yaml).pipeline(), size, {1});
  const std::span logits(row, static_cast<std::size_t>(size));
  sampler.sample(logits);
  const auto began = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) sampler.sample(logits);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}
