#pragma once

#include "../array.hpp"
#include "../python_step.hpp"

#include <tauloop/core/batch_sampler.hpp>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tauloop::python {

/// Samples an adapter's requests on the CPU or, if the user has asked for that, on CUDA. It moves
/// to the CPU whatever CUDA cannot run, and everything once CUDA has failed or given a wrong step.
class HostedBatch {
 public:
  struct Draw {
    int row;
    int slot;
    PythonStep step = {};
  };

  /// `cuda` is a device's number, or on_cpu.
  HostedBatch(int vocab_size, int slots, int cuda);

  int vocab_size() const { return options_.vocab_size; }

  /// The slot must be empty. `config` tells requests that run the same code on the device.
  void join(int slot, const Request& request, const std::string& config, bool needs_cpu);
  void leave(int slot);
  void roll_back(int slot, const SequenceState& state);
  const SequenceState& state(int slot) { return batch_of(slot).state(slot); }
  std::vector<std::byte> save(int slot) { return batch_of(slot).save(slot); }
  bool is_on_cuda(int slot) const { return places_.at(static_cast<std::size_t>(slot)).is_on_cuda; }

  /// Takes a step for each draw. Their rows must rise, and their slots differ.
  void draw(nb::handle logits, std::span<Draw> draws);

  /// Gives the logits of the distribution that `draw` would draw from, for a slot on the CPU.
  void filter(nb::handle logits, Draw draw, float* out);

 private:
  struct Place {
    Pipeline pipeline;
    bool is_on_cuda = false;
    int steps_to_check = 0;
  };

  BatchSampler& batch_of(int slot);
  Place& place_of(int slot) { return places_.at(static_cast<std::size_t>(slot)); }
  void run(BatchSampler& batch, const Array& logits, std::span<Draw> draws);
  void draw_on_cpu(nb::handle logits, std::span<Draw> draws);
  bool draw_on_cuda(nb::handle logits, std::span<Draw> draws);
  std::vector<Draw> expected_of(nb::handle logits, std::span<const Draw> draws);
  void leave_cuda(const std::string& cause, std::span<const Draw> draws,
                  std::span<const SequenceState> before);

  BatchOptions options_;
  BatchSampler cpu_;
  int device_;
  std::optional<BatchSampler> cuda_;
  std::vector<Place> places_;
  std::map<std::string, int> checked_requests_;  ///< By config.
  std::vector<BatchRow> rows_;                   ///< Working memory.
  Busy busy_;
};

}  // namespace tauloop::python
