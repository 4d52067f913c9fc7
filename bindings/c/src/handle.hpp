#pragma once

// What the C API's handles share: no exception leaves them, and they keep its message.

#include <tauloop/tauloop.h>
#include <tauloop/configs/config.hpp>
#include <tauloop/core/error.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <new>
#include <optional>
#include <span>
#include <string>

namespace tauloop::c {

template <class Object>
struct Handle {
  std::optional<Object> object;  ///< Empty if it could not be made.
  tauloop_status status = TAULOOP_OK;
  std::array<char, 2048> message{};  ///< Fixed, so that noting an error cannot fail.

  template <class Body>
  tauloop_status attempt(const Body& body) noexcept {
    try {
      body();
      return status = TAULOOP_OK;
    } catch (const RowError& error) {
      return note(static_cast<tauloop_status>(error.status()), error.what());
    } catch (const InputError& error) {
      return note(TAULOOP_BAD_INPUT, error.what());
    } catch (const std::exception& error) {
      return note(TAULOOP_FAILURE, error.what());
    }
  }

  tauloop_status note(tauloop_status kind, const char* text) noexcept {
    std::snprintf(message.data(), message.size(), "%s", text);
    return status = kind;
  }
};

template <class Made, class Make>
Made* make_handle(const Make& make) noexcept {
  auto* handle = new (std::nothrow) Made;
  if (handle != nullptr) handle->attempt([&] { handle->object.emplace(make()); });
  return handle;
}

/// Calls `body` with the handle's object, if it has one.
template <class Object, class Body>
tauloop_status call(Handle<Object>* handle, const Body& body) noexcept {
  if (handle == nullptr) return TAULOOP_BAD_INPUT;
  return handle->object ? handle->attempt([&] { body(*handle->object); }) : handle->status;
}

template <class Object>
const char* error_of(const Handle<Object>* handle) noexcept {
  if (handle == nullptr) return "the handle is NULL";
  return handle->status == TAULOOP_OK ? nullptr : handle->message.data();
}

/// Throws the handle's own error if it could not be made.
template <class Object>
const Object& object_of(const Handle<Object>* handle) {
  if (handle == nullptr || !handle->object) throw InputError(error_of(handle));
  return *handle->object;
}

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) throw InputError(std::string(name) + " is NULL");
  return pointer;
}

template <class T>
std::span<T> span_of(T* first, std::size_t count, const char* name) {
  return {count > 0 ? given(first, name) : first, count};
}

inline Dtype dtype_of(const tauloop_logits* logits) {
  given(given(logits, "logits")->data, "logits.data");
  return static_cast<Dtype>(
      static_cast<int>(require_range("logits.dtype", logits->dtype, 0, TAULOOP_BFLOAT16)));
}

inline Seed seed_of(const tauloop_seed* seed, const Config& config) {
  return seed != nullptr ? Seed{seed->value, seed->stream} : config.seed();
}

inline tauloop_step step_of(const Step& step, RowStatus status = RowStatus::ok) {
  return {status == RowStatus::failed ? TAULOOP_FAILURE : static_cast<tauloop_status>(status),
          step.token,
          step.kept,
          step.unreachable,
          step.surprise_bits,
          step.sampled_surprise_bits,
          step.mu};
}

inline Distribution distribution_of(tauloop_distribution given, const char* name) {
  require_range(name, given, TAULOOP_MODEL, TAULOOP_SAMPLED);
  return given == TAULOOP_MODEL ? Distribution::model : Distribution::sampled;
}

inline void write_logprobs(std::span<const Logprob> logprobs, tauloop_logprob* out,
                           std::size_t* count) {
  const std::span room = span_of(out, *given(count, "count"), "out");
  *count = std::min(room.size(), logprobs.size());
  for (std::size_t i = 0; i < *count; ++i) room[i] = {logprobs[i].token, logprobs[i].value};
}

inline tauloop_loop loop_of(const Step& step) {
  if (step.should_stop) return TAULOOP_SHOULD_STOP;
  return step.looping ? TAULOOP_LOOPING : TAULOOP_NO_LOOP;
}

inline double figure_of(const Step& step, tauloop_figure figure) {
  switch (figure) {
    case TAULOOP_REWIND:
      return step.rewind;
    case TAULOOP_HELD:
      return step.held;
    case TAULOOP_SUSPECTED:
      return step.suspected ? 1 : 0;
    case TAULOOP_TAU:
      return step.tau;
    case TAULOOP_TEMPERATURE:
      return step.temperature;
    default:
      return NAN;
  }
}

inline void write_state(const std::vector<std::byte>& state, void* bytes, std::size_t* size) {
  const std::size_t room = *given(size, "size");
  *size = state.size();
  if (bytes == nullptr) return;
  if (room < state.size())
    throw InputError("the state needs " + std::to_string(state.size()) + " bytes");
  std::memcpy(bytes, state.data(), state.size());
}

static_assert(static_cast<int>(RowStatus::full) == TAULOOP_FULL &&
              static_cast<int>(Dtype::bfloat16) == TAULOOP_BFLOAT16);

}  // namespace tauloop::c

struct tauloop_config : tauloop::c::Handle<tauloop::Config> {};
struct tauloop_checkpoint : tauloop::c::Handle<tauloop::SequenceState> {};
