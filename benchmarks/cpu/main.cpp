// Times each case beside llama.cpp and the floor, and the batch sampler on one and two threads.
// Usage: sampler_bench OUT_FOLDER NAME=LOGITS.npy... [Google Benchmark flags]

#include "cpu/cases.hpp"
#include "cpu/floor.hpp"
#include "llama_cpp/llama_chain.hpp"
#include "rows.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/core/sampler.hpp>
#include <tauloop/experiments/npy.hpp>
#include <tauloop/experiments/statistics.hpp>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <chrono>
#include <cstring>
#include <deque>
#include <map>

namespace tauloop::bench {
namespace {

struct Rows {
  std::string name;
  std::size_t size;
  std::vector<float> values;
  std::vector<std::uint16_t> halves = to_bfloat16(values);

  std::size_t count() const { return values.size() / size; }
  std::span<const float> floats(std::size_t row) const {
    return std::span(values).subspan(row * size, size);
  }
  Logits logits(std::size_t row, Dtype dtype) const {
    return dtype == Dtype::float32 ? floats(row) : Logits(&halves[row * size], size, dtype);
  }
};

Rows recorded(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  NpyReader file(argument.substr(equals + 1));
  std::vector<float> values;
  for (std::size_t row = 0; row < file.rows(); ++row) {
    const Logits logits = file.row(row);
    if (logits.dtype != Dtype::float32)
      throw InputError(argument + ": recorded logits must be float32");
    values.insert(values.end(), static_cast<const float*>(logits.data),
                  static_cast<const float*>(logits.data) + logits.size);
  }
  return {argument.substr(0, equals), file.columns(), std::move(values)};
}

/// Keeps each benchmark's microseconds a token.
class Collector final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      for (const auto& [figure, value] : run.counters)
        times_[run.run_name.function_name + figure].push_back(value);
    }
  }

  /// The mean over the repetitions; NaN if it did not run.
  double of(const std::string& name, const char* figure = "mean") {
    return mean(times_[name + figure]);
  }

 private:
  std::map<std::string, std::vector<double>> times_;
};

/// An iteration is one pass over all the rows, so that every contender meets the same ones. Each
/// step is timed by itself; fetching its input is not timed. `beside` takes turns with the steps,
/// so that a machine whose speed drifts gives both the same share of it.
template <class Fetch, class Make, class Beside = std::nullptr_t>
void add(const std::string& name, std::size_t steps, std::size_t tokens_a_step, Fetch fetch,
         Make make, Beside beside = nullptr) {
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) mutable {
    const auto timed = [&](auto& work, std::size_t i) {
      const auto input = fetch(i % steps);
      const auto began = std::chrono::steady_clock::now();
      benchmark::DoNotOptimize(work(input));
      const std::chrono::duration<double, std::micro> time =
          std::chrono::steady_clock::now() - began;
      return time.count() / static_cast<double>(tokens_a_step);
    };
    auto step = make();
    // This warms the caches. Ours get a whole pass, so that each timed one is a text from its
    // start.
    const std::size_t warm_up =
        std::is_null_pointer_v<Beside> ? std::min<std::size_t>(steps, 4) : steps;
    for (std::size_t i = 0; i < warm_up; ++i) timed(step, i);
    std::vector<double> times;
    std::vector<double> times_beside;
    for (auto _ : state) {
      for (std::size_t i = 0; i < steps; ++i) {
        times.push_back(timed(step, i));
        if constexpr (!std::is_null_pointer_v<Beside>)
          times_beside.push_back(timed(beside, i + steps / 2));
      }
    }
    std::ranges::sort(times);
    state.counters["mean"] = mean(times);
    state.counters["p99"] = times[times.size() * 99 / 100];
    state.counters["beside"] = mean(times_beside);
  })->UseRealTime();
}

struct Line {
  std::string name;
  const Rows* rows;

  std::string key(const char* contender) const {
    return fmt::format("{}/{}/{}/{}", name, rows->name, rows->size, contender);
  }
};

/// Engines align their tensors. A row that was aligned only by chance would add a microsecond to
/// some cases and to their floors, and so make their ratios look better than the others'.
struct alignas(64) CacheLine {
  std::byte bytes[64];
};

/// A row is normally written just before it is sampled, as a model would write it. A cold one is
/// read where it lies, among more rows than the caches hold.
Line add_case(const Case& test, const Rows& rows, Dtype dtype, bool cold) {
  Line line{test.name + (dtype == Dtype::float32 ? "" : "_bf16") + (cold ? "_cold" : ""), &rows};
  const int size = static_cast<int>(rows.size);
  const auto fetch = [=, &rows, buffer = std::vector<CacheLine>()](std::size_t i) mutable {
    if (cold) return rows.logits(i, dtype);
    buffer.resize(rows.size * sizeof(float) / sizeof(CacheLine) + 1);
    std::memcpy(buffer.data(), rows.logits(i, dtype).data, rows.size * size_of(dtype));
    return Logits(buffer.data(), rows.size, dtype);
  };
  add(
      line.key("tauloop"), rows.count(), 1, fetch,
      [=, count = rows.count()] {
        return [=, sampler = Sampler(Config::parse(test.config).pipeline(), size, {1})](
                   Logits row) mutable {
          // Going on over the same rows would make a text that loops, and is not a usual one.
          if (sampler.state().step == count) sampler.reset({1});
          return test.statistics ? sampler.sample(row).token : sampler.sample_token(row);
        };
      },
      [=](Logits row) { return floor_of(row, test.mass_passes); });
  if (!test.llama_cpp || dtype != Dtype::float32) return line;
  add(line.key("llama_cpp"), rows.count(), 1, fetch, [=] {
    return [chain = LlamaChain(test.llama_cpp(size))](Logits row) mutable {
      return chain.sample({static_cast<const float*>(row.data), row.size});
    };
  });
  return line;
}

constexpr int batch_size = 64;

void add_batch(const Rows& rows, int threads) {
  add(
      fmt::format("batch/{}", threads), rows.count() / batch_size, batch_size,
      [&rows](std::size_t i) { return rows.floats(i * batch_size).data(); },
      [=, &rows] {
        BatchSampler batch(
            {.vocab_size = static_cast<int>(rows.size), .slots = batch_size, .threads = threads});
        std::vector<BatchRow> map;
        for (int slot = 0; slot < batch_size; ++slot) {
          const Config config = Config::parse(cases()[static_cast<std::size_t>(slot % 6)].config);
          batch.join(slot,
                     {.pipeline = config.pipeline(), .seed = {1, map.size()}, .statistics = false});
          map.push_back({slot});
        }
        return [&rows, map, batch = std::move(batch)](const float* logits) mutable {
          return batch.sample(map, {logits, Dtype::float32, batch_size, rows.size})[0].step.token;
        };
      });
}

std::string cell(double value, const char* unit = "") {
  return std::isnan(value) ? "" : fmt::format("{:.2f}{}", value, unit);
}

void report(const std::vector<Line>& lines, Collector& times, const std::filesystem::path& folder) {
  constexpr std::string_view layout = "{:<30}{:<11}{:>11}{:>12}{:>14}{:>10}{:>15}{:>12}{:>16}\n";
  fmt::print(layout, "case", "logits", "vocabulary", "tauloop_us", "llama_cpp_us", "floor_us",
             "llama/tauloop", "over floor", "tauloop_p99_us");
  std::string csv = "case,logits,vocabulary,tauloop_us,llama_cpp_us,floor_us,tauloop_p99_us\r\n";
  for (const Line& line : lines) {
    const double ours = times.of(line.key("tauloop"));
    const double llama = times.of(line.key("llama_cpp"));
    const double floor = times.of(line.key("tauloop"), "beside");
    const double tail = times.of(line.key("tauloop"), "p99");
    if (std::isnan(ours)) continue;
    fmt::print(layout, line.name, line.rows->name, line.rows->size, cell(ours), cell(llama),
               cell(floor), cell(llama / ours, "x"), cell(ours / floor, "x"), cell(tail));
    csv += fmt::format("{},{},{},{},{},{},{}\r\n", line.name, line.rows->name, line.rows->size,
                       cell(ours), cell(llama), cell(floor), cell(tail));
  }
  internal::write_file(folder / "cpu.csv", csv);
  const double one = times.of("batch/1");
  const double two = times.of("batch/2");
  if (std::isnan(one / two)) return;
  fmt::print("\nA mixed batch of {}: {} us a token on one thread, {} on two: {}\n", batch_size,
             cell(one), cell(two), cell(one / two, "x"));
  internal::write_file(folder / "batch.csv",
                       fmt::format("batch,threads,tauloop_us\r\n{0},1,{1}\r\n{0},2,{2}\r\n",
                                   batch_size, cell(one), cell(two)));
}

void run(const std::vector<std::string>& arguments) {
  std::deque<Rows> sets;
  for (const std::string& argument : std::span(arguments).subspan(1))
    sets.push_back(recorded(argument));
  for (const std::size_t size : {32'000UL, 128'256UL, 262'144UL})
    sets.push_back({"synthetic", size, synthetic_rows(10'000'000 / size, size)});
  std::vector<Line> lines;
  for (const Rows& rows : sets) {
    for (const Case& test : cases()) {
      if (test.everywhere || rows.name != "synthetic")
        lines.push_back(add_case(test, rows, Dtype::float32, false));
    }
    for (const Case& test : cases()) {
      if (!test.everywhere || !(test.llama_cpp || test.name == "thermostat")) continue;
      lines.push_back(add_case(test, rows, Dtype::bfloat16, false));
      if (&rows == &sets.front()) lines.push_back(add_case(test, rows, Dtype::float32, true));
    }
  }
  // Rows on which a shortcut cannot help. Their floor always has the exponential pass.
  const Rows& real = sets.front();
  const std::vector<float> some(real.values.begin(),
                                real.values.begin() + static_cast<std::ptrdiff_t>(20 * real.size));
  for (const std::string name : {"equal", "rising", "falling"}) {
    std::vector<float> values = name == "equal" ? std::vector<float>(some.size()) : some;
    for (float* row = values.data(); row != values.data() + values.size(); row += real.size) {
      std::sort(row, row + real.size);
      if (name == "falling") std::reverse(row, row + real.size);
    }
    sets.push_back({name, real.size, std::move(values)});
    for (const Case& test : cases()) {
      if (test.everywhere && !test.statistics)
        lines.push_back(
            add_case({test.name + "_" + name, test.config, 1}, sets.back(), Dtype::float32, false));
    }
  }
  for (const int threads : {1, 2}) add_batch(sets.front(), threads);
  Collector times;
  benchmark::RunSpecifiedBenchmarks(&times);
  report(lines, times, arguments[0]);
}

}  // namespace
}  // namespace tauloop::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (argc < 3) throw tauloop::InputError("usage: sampler_bench OUT_FOLDER NAME=LOGITS.npy...");
  tauloop::bench::run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sampler_bench: %s\n", error.what());
  return 1;
}
