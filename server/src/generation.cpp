#include "generation.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <fstream>
#include <random>

namespace tauloop::server {
namespace {

double figure_in(const nlohmann::json& event, const char* name) {
  return event.at(name).is_number() ? event.at(name).get<double>() : NAN;
}

std::string bytes_in(const nlohmann::json& event, const char* name) {
  const auto bytes = event.value(name, std::vector<unsigned char>());
  return {bytes.begin(), bytes.end()};
}

}  // namespace

Generation::Generation(std::filesystem::path folder, const SamplingJob& job)
    : folder_(std::move(folder)) {
  // A handle is random, so that one which llama-server still holds for a dropped request, or one
  // that a client guesses, does not name another request's files.
  std::random_device random;
  while (events_.number() < 0) {
    handle_ = std::uniform_int_distribution(first_handle, last_handle)(random);
    events_ = Descriptor(
        open(events_file(folder_, handle_).c_str(), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (events_.number() < 0 && errno != EEXIST)
      throw_system_error("cannot write a temporary file");
  }
  std::ofstream file(job_file(folder_, handle_));
  if (!(file << nlohmann::json(job) << std::flush)) {
    const int cause = errno;
    finish();
    errno = cause;
    throw_system_error("cannot write a temporary file");
  }
}

Generation::~Generation() { finish(); }

void Generation::read_new_events() {
  std::array<char, 4096> buffer;
  for (ssize_t count;
       events_.number() >= 0 && (count = read(events_.number(), buffer.data(), buffer.size())) > 0;)
    unread_.append(buffer.data(), static_cast<std::size_t>(count));
  std::size_t start = 0;
  for (std::size_t end; (end = unread_.find('\n', start)) != unread_.npos; start = end + 1) {
    // A full disk can leave a line cut short.
    const auto event =
        nlohmann::json::parse(std::string_view(unread_).substr(start, end - start), nullptr, false);
    if (event.is_object()) take_event(event);
  }
  unread_.erase(0, start);
}

void Generation::take_event(const nlohmann::json& event) {
  ReportedSequence& sequence = sequences_[event.at("sequence").get<std::uint64_t>()];
  if (event.contains("error") && !error_) {
    const auto cause = event.at("error").get<std::string>();
    error_ = event.at("in_config") == true
                 ? RequestError(400, "the config does not fit this model: " + cause, "tauloop")
                 : RequestError(400,
                                "no token could be sampled: " + cause +
                                    ". Check logit_bias, and any grammar",
                                "logit_bias");
  }
  if (!event.contains("step")) return;
  sequence.choice = event.at("choice").get<std::uint32_t>();
  if (event.contains("prompt")) sequence.prompt_end = bytes_in(event, "prompt");
  sequence.steps.resize(std::min(sequence.steps.size(), event.at("step").get<std::size_t>()));
  sequence.steps.push_back({figure_in(event, "surprise"), figure_in(event, "mu"),
                            figure_in(event, "tau"), figure_in(event, "temperature"),
                            event.at("suspected").get<bool>(), event.at("looping").get<bool>(),
                            bytes_in(event, "bytes")});
}

void Generation::check() {
  const std::scoped_lock lock(mutex_);
  read_new_events();
  if (error_) throw RequestError(*error_);
}

Generation::Sequences Generation::sequences() {
  const std::scoped_lock lock(mutex_);
  read_new_events();
  return sequences_;
}

void Generation::finish() {
  const std::scoped_lock lock(mutex_);
  if (events_.number() < 0) return;
  read_new_events();
  events_ = Descriptor();
  unlink(job_file(folder_, handle_).c_str());
  unlink(events_file(folder_, handle_).c_str());
}

bool Generation::is_finished() {
  const std::scoped_lock lock(mutex_);
  return events_.number() < 0;
}

Json figures_of(const std::vector<const ReportedSequence*>& sequences) {
  std::size_t tokens = 0;
  double bits = 0;
  bool suspected = false;
  bool looped = false;
  for (const ReportedSequence* sequence : sequences) {
    for (const ReportedStep& step : sequence->steps) {
      ++tokens;
      bits += step.surprise_bits;
      suspected = suspected || step.suspected;
      looped = looped || step.looping;
    }
  }
  return {{"tokens", tokens},
          {"cross_entropy_bits", tokens > 0 ? Json(bits / static_cast<double>(tokens)) : Json()},
          {"suspected", suspected},
          {"looped", looped}};
}

}  // namespace tauloop::server
