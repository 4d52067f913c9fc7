#include "generation.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <random>

namespace tauloop::server {

Generation::~Generation() { remove_files(); }

std::int32_t Generation::begin_attempt() {
  read_events();
  remove_files();
  is_stuck_ = false;
  {
    const std::scoped_lock lock(mutex_);
    for (Draft& draft : drafts_) job_.scripts[draft.start().sequence] = draft.script_for_next();
  }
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
  if (!(file << nlohmann::json(job_) << std::flush))
    throw_system_error("cannot write a temporary file");
  return handle_;
}

void Generation::read_events() {
  std::array<char, 4096> buffer;
  for (ssize_t count;
       events_.number() >= 0 && (count = read(events_.number(), buffer.data(), buffer.size())) > 0;)
    unread_.append(buffer.data(), static_cast<std::size_t>(count));
  const std::scoped_lock lock(mutex_);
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
  is_used_ = true;
  is_stuck_ = is_stuck_ || event.contains("cannot_end");
  if (event.contains("error") && !error_) {
    const auto cause = event.at("error").get<std::string>();
    error_ = event.at("in_config") == true
                 ? RequestError(400, "the config does not fit this model: " + cause, "tauloop")
                 : RequestError(400,
                                "no token could be sampled: " + cause +
                                    ". Check logit_bias, and any grammar",
                                "logit_bias");
  }
  if (!event.contains("sequence")) return;
  const auto draft = std::ranges::find(drafts_, event["sequence"].get<std::string>(),
                                       [](const Draft& each) { return each.start().sequence; });
  static std::atomic<std::uint64_t> drafts_made = 0;
  if (draft == drafts_.end()) {
    drafts_.emplace_back(event.get<StartReport>(), ++drafts_made);
  } else if (event.contains("step")) {
    draft->add({event.get<StepReport>(), ++time_});
  }
}

void Generation::catch_up() {
  read_events();
  if (error_) throw RequestError(*error_);
}

void Generation::remove_files() {
  if (events_.number() < 0) return;
  events_ = Descriptor();
  unread_.clear();
  unlink(job_file(folder_, handle_).c_str());
  unlink(events_file(folder_, handle_).c_str());
}

void Generation::finish() {
  remove_files();
  const std::scoped_lock lock(mutex_);
  is_finished_ = true;
}

bool Generation::is_finished() {
  const std::scoped_lock lock(mutex_);
  return is_finished_;
}

std::vector<Draft> Generation::copy_drafts() {
  const std::scoped_lock lock(mutex_);
  return drafts_;
}

bool Generation::has_rewound() const { return std::ranges::any_of(drafts_, &Draft::has_rewound); }

bool Generation::is_settled(int choice, std::uint64_t time) const {
  return std::ranges::all_of(drafts_, [&](const Draft& draft) {
    return !is_for(draft, choice) || draft.is_settled(time);
  });
}

bool Generation::ends_in_loop(int choice, const std::string& text) const {
  constexpr std::size_t compared = 200;
  const std::string_view end =
      std::string_view(text).substr(text.size() - std::min(text.size(), compared));
  const bool has_one_prompt = drafts_.size() <= job_.choices;
  return std::ranges::any_of(drafts_, [&](const Draft& draft) {
    return is_for(draft, choice) && draft.ends_in_loop() &&
           (has_one_prompt || (!end.empty() && draft.text().find(end) != text.npos));
  });
}

bool Generation::take_back_repeat(int choice, const Turn& reply, const Repeat& repeat,
                                  bool may_steer) {
  const std::scoped_lock lock(mutex_);
  const auto draft =
      std::ranges::find_if(drafts_, [&](const Draft& each) { return is_for(each, choice); });
  return draft != drafts_.end() && draft->take_back_repeat(reply, repeat, may_steer);
}

}  // namespace tauloop::server
