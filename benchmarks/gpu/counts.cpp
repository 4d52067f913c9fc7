// Counts what the kernel does for each case, on the emulator, with an H100's geometry and 128,256
// tokens. It prints CSV; docs/gpu.md explains the columns.
// Usage: gpu_counts ROWS LOGITS.npy...

#include "batch/device.hpp"
#include "emulator/runtime.hpp"
#include "gpu/cases.hpp"

#include <tauloop/gpu/cuda.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

namespace tauloop::bench {
namespace {

constexpr int vocab_size = 128'256;

/// One request goes through the rows, one a step, in a launch that was sized for `captured` rows.
void print_line(const std::string& name, const Request& request,
                const test::DeviceArray<float>& logits, int rows, int captured = 1) {
  BatchSampler sampler = make_cuda_batch_sampler({.vocab_size = vocab_size, .slots = captured});
  sampler.join(0, request);
  const std::vector<BatchRow> live{{0}};
  std::vector<emulator::Counts> steps;
  for (int row = 0; row < rows; ++row) {
    const BatchLogits step{logits.data() + std::ptrdiff_t{row} * vocab_size, Dtype::float32,
                           captured, vocab_size};
    if (sampler.sample(live, step)[0].status != RowStatus::ok)
      throw Error(name + ": a row was not sampled");
    steps.push_back(emulator::last_counts());
  }
  const auto median_and_worst = [&](std::uint64_t emulator::Counts::*count) {
    std::ranges::sort(steps, {}, count);
    return fmt::format("{},{}", steps[steps.size() / 2].*count, steps.back().*count);
  };
  using emulator::Counts;
  std::cout << name << ',' << steps.front().busy_blocks;
  for (const auto count :
       {&Counts::longest_thread, &Counts::critical_path, &Counts::barriers, &Counts::bytes_read})
    std::cout << ',' << median_and_worst(count);
  std::cout << '\n' << std::flush;
}

void run(int rows, std::span<const Recording> recordings) {
  const test::DeviceArray logits(
      tiled_rows(recordings, static_cast<std::size_t>(rows), vocab_size));
  std::cout
      << "case,blocks,longest_thread,worst,critical_path,worst,barriers,worst,bytes_read,worst\n";
  const std::vector<Case> cases = all_cases();
  for (const Case& which : cases) {
    if (which.pipelines.size() == 1) print_line(which.name, request_of(which, 0), logits, rows);
    if (which.name != "greedy") continue;
    // Statistics need the mass of the whole row, so the difference is what that pass costs.
    Request with_mass = request_of(which, 0);
    with_mass.statistics = true;
    print_line("greedy with the mass pass", with_mass, logits, rows);
  }
  print_line(cases.front().name + " in a launch for 256", request_of(cases.front(), 0), logits,
             rows, 256);
}

}  // namespace
}  // namespace tauloop::bench

int main(int argc, char** argv) try {
  using namespace tauloop::bench;
  const int rows = argc > 2 ? std::atoi(argv[1]) : 0;
  if (rows < 1) throw tauloop::InputError("usage: gpu_counts ROWS LOGITS.npy...");
  std::vector<Recording> recordings;
  for (int i = 2; i < argc; ++i) recordings.push_back(Recording::read(argv[i]));
  run(rows, recordings);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "gpu_counts: " << error.what() << '\n';
  return 1;
}
