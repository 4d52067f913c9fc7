#include "array.hpp"
#include "core.hpp"

#include <tauloop/core/batch_sampler.hpp>
#include <tauloop/gpu/cuda.hpp>

#include <charconv>

namespace tauloop::python {
namespace {

int device_named(const std::string& name) {
  if (name == "cpu") return on_cpu;
  if (name == "cuda") return internal::current_device();
  int number = 0;
  const char* end = name.data() + name.size();
  if (name.starts_with("cuda:") && name.size() > 5 &&
      std::from_chars(name.data() + 5, end, number).ptr == end && number >= 0) {
    return number;
  }
  throw InputError("device is '" + name + "', but must be 'cpu', 'cuda' or 'cuda:N'");
}

std::string device_name(int device) {
  return device == on_cpu ? "cpu" : "cuda:" + std::to_string(device);
}

BatchSampler batch_on(int device, const BatchOptions& options) {
  const DeviceScope scope(device);
  return device == on_cpu ? BatchSampler(options) : make_cuda_batch_sampler(options);
}

class PythonBatch {
 public:
  PythonBatch(int vocab_size, int slots, nb::handle device, int threads, nb::object vocabulary)
      : vocab_size_(vocab_size),
        device_(device_named(nb::str(device).c_str())),
        vocabulary_(std::move(vocabulary)),
        batch_(batch_on(
            device_, {.vocab_size = vocab_size, .slots = slots, .phases = 1, .threads = threads})) {
  }

  BatchSampler& idle() {
    busy_.check();
    return batch_;
  }

  void join(int slot, const Config& config, nb::handle seed, std::uint64_t stream,
            nb::handle prompt, const std::optional<nb::bytes>& saved) {
    const std::vector<Token> history = tokens_from(prompt);
    if (saved && saved->size() == 0) throw InputError("the saved state is empty");
    const Request request{.pipeline = vocabulary_.bind(config),
                          .seed = seed_from(config, seed, stream),
                          .saved = saved ? span_of(*saved) : std::span<const std::byte>(),
                          .history = history};
    idle().join(slot, request);
  }

  // These two can touch the device, if a step was set up and then refused.
  void leave(int slot) {
    const DeviceScope scope(device_);
    idle().leave(slot);
  }

  void roll_back(int slot, const SequenceState& state) {
    const DeviceScope scope(device_);
    idle().roll_back(slot, state);
  }

  std::vector<Result> sample(nb::handle logits, nb::handle slots, nb::handle mask) {
    const Array all = Array::of_logits(logits);
    const Array masks = Array::of_masks(mask, all, vocab_size_);
    if (all.device != device_) {
      throw InputError("the logits are on " + device_name(all.device) +
                       ", but this BatchSampler was made with device='" + device_name(device_) +
                       "'");
    }
    std::vector<BatchRow> rows;
    for (const int slot : slots.is_none() ? std::vector<Token>() : tokens_from(slots))
      rows.push_back({slot});
    while (slots.is_none() && rows.size() < all.rows)
      rows.push_back({static_cast<int>(rows.size())});
    if (rows.size() != all.rows)
      throw InputError("slots must have an entry for each row of logits");
    return busy_.during([&] {
      const DeviceScope scope(device_);
      std::vector<Result> results;
      for (const RowResult& row : batch_.sample(rows, all.with(masks, vocab_size_), all.stream))
        results.push_back({row.step, static_cast<int>(row.status)});
      return results;
    });
  }

 private:
  int vocab_size_;
  int device_;
  LazyVocabulary vocabulary_;
  BatchSampler batch_;
  Busy busy_;
};

}  // namespace

void bind_batch_sampler(nb::module_& module) {
  using Self = PythonBatch;
  nb::class_<Self>(module, "BatchSampler")
      .def(nb::init<int, int, nb::handle, int, nb::object>(), "vocab_size"_a, "slots"_a = 64,
           nb::kw_only(), "device"_a = "cpu", "threads"_a = 0, "vocabulary"_a = nb::none())
      .def("join", &Self::join, "slot"_a, "config"_a, nb::kw_only(), "seed"_a = nb::none(),
           "stream"_a = 0, "prompt"_a = nb::tuple(), "saved"_a = nb::none())
      .def("leave", &Self::leave, "slot"_a)
      .def("sample", &Self::sample, "logits"_a, "slots"_a = nb::none(), "mask"_a = nb::none())
      .def(
          "state", [](Self& self, int slot) { return SequenceState(self.idle().state(slot)); },
          "slot"_a)
      .def(
          "save", [](Self& self, int slot) { return bytes_from(self.idle().save(slot)); }, "slot"_a)
      .def("roll_back", &Self::roll_back, "slot"_a, "state"_a)
      .def(
          "set_tau",
          [](Self& self, int slot, double tau, bool restart) {
            self.idle().set_tau(slot, tau, restart ? Mu::restart : Mu::keep);
          },
          "slot"_a, "tau"_a, nb::kw_only(), "restart"_a = false);
}

}  // namespace tauloop::python
