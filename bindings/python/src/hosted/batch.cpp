#include "batch.hpp"

#include "../bindings.hpp"

#include <tauloop/gpu/cuda.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace tauloop::python {
namespace {

using Draw = HostedBatch::Draw;

/// A check copies a row to the host, so only the first steps of a config's first requests get one.
constexpr int checked_steps = 16;
constexpr int checked_requests = 8;
constexpr std::size_t most_configs_remembered = 1024;

void warn_of_cpu(const std::string& cause) {
  call_helper("tauloop._devices", "warn_of_cpu", nb::str(cause.c_str()));
}

/// Copies the draws' rows, and makes the draws name the copies.
Array rows_on_host(nb::handle logits, std::span<Draw> draws) {
  nb::list rows;
  for (Draw& draw : draws) rows.append(std::exchange(draw.row, static_cast<int>(rows.size())));
  return Array::of_logits(call_helper("tauloop._devices", "rows_on_host", logits, rows));
}

bool is_same(const PythonStep& a, const PythonStep& b) {
  const auto are_equal = [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  };
  return a.status == b.status && a.token == b.token && a.kept == b.kept &&
         are_equal(a.surprise_bits, b.surprise_bits) && are_equal(a.mu, b.mu);
}

}  // namespace

// One thread, since a host's own threads are busy or spinning on the other cores.
HostedBatch::HostedBatch(int vocab_size, int slots, int cuda)
    : options_{.vocab_size = vocab_size, .slots = slots, .phases = 1, .logprobs = 0, .threads = 1},
      cpu_(options_),
      device_(cuda),
      places_(static_cast<std::size_t>(slots)) {
  if (cuda == on_cpu) return;
  try {
    const DeviceScope scope(device_);
    cuda_ = make_cuda_batch_sampler(options_);
  } catch (const Error& error) {
    warn_of_cpu(error.what());
  }
}

BatchSampler& HostedBatch::batch_of(int slot) {
  busy_.check();
  return is_on_cuda(slot) ? cuda_.value() : cpu_;
}

void HostedBatch::join(int slot, const Request& request, const std::string& config,
                       bool needs_cpu) {
  busy_.check();
  Place& place = place_of(slot) = {request.pipeline};
  std::string refusal;
  if (cuda_ && !needs_cpu) {
    try {
      const DeviceScope scope(device_);
      cuda_->join(slot, request);
      place.is_on_cuda = true;
      if (checked_requests_.size() == most_configs_remembered) checked_requests_.clear();
      if (checked_requests_[config]++ < checked_requests) place.steps_to_check = checked_steps;
      return;
    } catch (const InputError& error) {
      refusal = error.what();
    }
  }
  cpu_.join(slot, request);  // If this refuses it too, the fault is the request's.
  if (!refusal.empty()) warn_of_cpu(refusal);
}

void HostedBatch::leave(int slot) {
  const DeviceScope scope(is_on_cuda(slot) ? device_ : on_cpu);
  batch_of(slot).leave(slot);
  place_of(slot) = {};
}

void HostedBatch::roll_back(int slot, const SequenceState& state) {
  const DeviceScope scope(is_on_cuda(slot) ? device_ : on_cpu);
  batch_of(slot).roll_back(slot, state);
}

/// Under speculation a host has more rows than a batch has slots, so it takes them in windows.
void HostedBatch::run(BatchSampler& batch, const Array& logits, std::span<Draw> draws) {
  busy_.during([&] {
    const DeviceScope scope(logits.device);
    while (!draws.empty()) {
      const int first = draws.front().row;
      const auto count = static_cast<std::size_t>(
          std::ranges::lower_bound(draws, first + options_.slots, {}, &Draw::row) - draws.begin());
      const std::span<Draw> window = draws.first(count);
      require_range("a row of the logits", window.back().row, 0,
                    static_cast<double>(logits.rows) - 1);
      const auto place_of = [&](const Draw& draw) {
        return static_cast<std::size_t>(draw.row - first);
      };
      rows_.assign(place_of(window.back()) + 1, {BatchRow::idle});
      for (const Draw& draw : window) rows_[place_of(draw)].slot = draw.slot;
      BatchLogits part = logits.with({}, options_.vocab_size);
      part.data = logits.row(static_cast<std::size_t>(first)).data;
      part.rows = static_cast<int>(rows_.size());
      const std::span<const RowResult> results = batch.sample(rows_, part, logits.stream);
      for (Draw& draw : window) {
        const RowResult& result = results[place_of(draw)];
        draw.step = {result.step, static_cast<int>(result.status)};
      }
      draws = draws.subspan(count);
    }
  });
}

void HostedBatch::draw_on_cpu(nb::handle logits, std::span<Draw> draws) {
  if (draws.empty()) return;
  if (!nb::cast<bool>(call_helper("tauloop._devices", "is_on_device", logits)))
    return run(cpu_, Array::of_logits(logits), draws);
  std::vector<Draw> copies(draws.begin(), draws.end());
  const Array rows = rows_on_host(logits, copies);
  run(cpu_, rows, copies);
  for (std::size_t i = 0; i < draws.size(); ++i) draws[i].step = copies[i].step;
}

/// The CPU's steps for those draws that are still to be checked.
std::vector<Draw> HostedBatch::expected_of(nb::handle logits, std::span<const Draw> draws) {
  std::vector<Draw> expected;
  for (const Draw& draw : draws) {
    Place& place = place_of(draw.slot);
    if (place.steps_to_check == 0) continue;
    --place.steps_to_check;
    expected.push_back(draw);
  }
  if (expected.empty()) return expected;
  std::vector<Draw> copies = expected;
  const Array rows = rows_on_host(logits, copies);
  for (const Draw& draw : copies)
    cpu_.join(draw.slot, {.pipeline = place_of(draw.slot).pipeline, .saved = save(draw.slot)});
  run(cpu_, rows, copies);
  for (std::size_t i = 0; i < copies.size(); ++i) {
    cpu_.leave(copies[i].slot);
    expected[i].step = copies[i].step;
  }
  return expected;
}

/// Returns false if the draws have to be made again, on the CPU.
bool HostedBatch::draw_on_cuda(nb::handle logits, std::span<Draw> draws) {
  const std::vector<Draw> expected = expected_of(logits, draws);
  std::vector<SequenceState> before;
  for (const Draw& draw : draws) before.push_back(state(draw.slot));
  const Array rows = Array::of_logits(logits);
  try {
    if (rows.device != device_) throw Error("the logits are on another device");
    run(cuda_.value(), rows, draws);
  } catch (const Error& error) {
    leave_cuda(error.what(), draws, before);
    return false;
  }
  const auto is_right = [&](const Draw& wanted) {
    return is_same(std::ranges::lower_bound(draws, wanted.row, {}, &Draw::row)->step, wanted.step);
  };
  if (std::ranges::all_of(expected, is_right)) return true;
  leave_cuda("a step of the CUDA kernel differed from the CPU's", draws, before);
  return false;
}

/// The host has each request's state and tokens, so this needs nothing of the device.
void HostedBatch::leave_cuda(const std::string& cause, std::span<const Draw> draws,
                             std::span<const SequenceState> before) {
  for (int slot = 0; slot < options_.slots; ++slot) {
    if (!is_on_cuda(slot)) continue;
    cpu_.join(slot, {.pipeline = place_of(slot).pipeline, .saved = save(slot)});
    place_of(slot).is_on_cuda = false;
  }
  for (std::size_t i = 0; i < draws.size(); ++i) cpu_.roll_back(draws[i].slot, before[i]);
  cuda_.reset();
  warn_of_cpu(cause);
}

void HostedBatch::draw(nb::handle logits, std::span<Draw> draws) {
  if (!cuda_) return draw_on_cpu(logits, draws);
  const auto runs_on_cuda = [&](const Draw& draw) { return is_on_cuda(draw.slot); };
  const std::span<Draw> on_cuda(draws.begin(),
                                std::stable_partition(draws.begin(), draws.end(), runs_on_cuda));
  if (!on_cuda.empty() && !draw_on_cuda(logits, on_cuda)) draw_on_cpu(logits, on_cuda);
  draw_on_cpu(logits, draws.subspan(on_cuda.size()));
  std::ranges::sort(draws, {}, &Draw::row);
}

void HostedBatch::filter(nb::handle logits, Draw draw, float* out) {
  const Array row = rows_on_host(logits, {&draw, 1});
  busy_.during([&] {
    cpu_.setup(0, std::array{BatchRow{draw.slot}});
    cpu_.filter(0, row.with({}, options_.vocab_size), out,
                static_cast<std::size_t>(options_.vocab_size));
    cpu_.fetch(0);
    cpu_.update(0);
  });
}

}  // namespace tauloop::python
