#include "handle.hpp"

#include <tauloop/loops/loop_detector.hpp>

using namespace tauloop;
using namespace tauloop::c;

static_assert(static_cast<int>(Verdict::loop) == TAULOOP_VERDICT_LOOP);

struct tauloop_detector : Handle<LoopDetector> {};

tauloop_detector* tauloop_detector_new(const char* prompt, size_t prompt_size, int32_t patience) {
  return make_handle<tauloop_detector>([&] {
    return LoopDetector({span_of(prompt, prompt_size, "the prompt").data(), prompt_size},
                        patience == 0 ? LoopDetector::default_patience : patience);
  });
}

const char* tauloop_detector_error(const tauloop_detector* detector) { return error_of(detector); }

void tauloop_detector_free(tauloop_detector* detector) { delete detector; }

tauloop_status tauloop_detector_feed(tauloop_detector* detector, const char* text, size_t size,
                                     tauloop_verdict* verdict) {
  return call(detector, [&](LoopDetector& self) {
    const Verdict found = self.feed({span_of(text, size, "the text").data(), size});
    if (verdict != nullptr) *verdict = static_cast<tauloop_verdict>(found);
  });
}

tauloop_verdict tauloop_detector_highest(const tauloop_detector* detector) {
  if (detector == nullptr || !detector->object) return TAULOOP_VERDICT_SOUND;
  return static_cast<tauloop_verdict>(detector->object->highest());
}

int64_t tauloop_detector_loop_start(const tauloop_detector* detector) {
  if (detector == nullptr || !detector->object) return -1;
  const std::optional<TextOffset> start = detector->object->loop_start();
  return start ? static_cast<int64_t>(start->bytes) : -1;
}
