#include "sampled/generation.hpp"

#include "http/json_text.hpp"
#include "recent_values.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <random>

namespace tauloop::server {
namespace {

/// By handle. A slot shows its last request's settings long after that has ended.
RecentValues<Json, 4096>& replaced_by_handle() {
  static RecentValues<Json, 4096> values;
  return values;
}

}  // namespace

Generation::Generation(const Completion& completion, const Settings& settings, const Model& model,
                       Drafts& drafts, bool is_inspected)
    : completion_(completion), folder_(model.folder), drafts_(drafts) {
  // Texts tell several prompts' sequences apart, and show where a stop text or a repeat lies.
  const int turns = settings.guard().turns;
  const bool texts = is_inspected || completion.prompts() > 1 || !stop_texts().empty() ||
                     (turns > 0 && completion.conversation().may_repeat({}, turns - 1));
  job_ = {.config = settings.config.json(),
          .seed = settings.seed.value_or(0),
          .choices = completion.choices(),
          .probabilities = field_of(completion.fields(), "post_sampling_probs") == true,
          .texts = texts,
          .is_stream = completion.is_stream(),
          .is_chat = completion.is_chat(),
          .continued = completion.conversation().continued()};
  for (const char* name : {"top_k", "temperature", "samplers", "mirostat"}) {
    const nlohmann::json& given = field_of(completion.fields(), name);
    replaced_[name] = given.is_null() ? field_of(model.defaults, name) : given;
  }
  replaced_["seed"] = job_.seed;
}

Generation::~Generation() { remove_files(); }

const nlohmann::json& Generation::stop_texts() const {
  return field_of(completion_.fields(),
                  completion_.form() == Form::messages ? "stop_sequences" : "stop");
}

void Generation::restore_settings(Json& slots) {
  for (Json& slot : slots) {
    const Json& handle = field_of(field_of(slot, "params"), "top_k");
    if (!handle.is_number_integer() || !is_handle(handle.get<double>())) continue;
    const Json unknown{{"top_k", nullptr}, {"samplers", nullptr}, {"seed", nullptr}};
    const Json replaced = replaced_by_handle().find(handle.dump()).value_or(unknown);
    slot["params"].update(replaced);
  }
}

Request Generation::begin_attempt() {
  read_reports();
  remove_files();
  is_stuck_ = false;
  {
    const auto lock = drafts_.lock();
    for (Draft& draft : drafts_.all) job_.scripts[draft.start().sequence] = draft.script_for_next();
  }
  write_job();
  constexpr std::size_t most_shown_bytes = 1024;
  if (replaced_.dump().size() < most_shown_bytes)
    replaced_by_handle().add(std::to_string(handle_), replaced_);

  nlohmann::json ours{{"top_k", handle_},
                      {"samplers", {"top_k"}},
                      {"mirostat", 0},
                      {"seed", 0},
                      {"backend_sampling", false}};
  // Older SillyTaverns send these as text, which llama-server refuses and our importer has read.
  if (field_of(completion_.fields(), "dry_sequence_breakers").is_string())
    ours["dry_sequence_breakers"] = {"\n"};
  if (completion_.dialect().has_extra_params()) {
    // Newer builds take llama.cpp's own fields from here on these routes, and over the others.
    nlohmann::json extra = field_of(completion_.fields(), "extra_params");
    if (!extra.is_object()) extra = nlohmann::json::object();
    extra.update(ours);
    extra["temperature"] = 1;
    ours["extra_params"] = std::move(extra);
    ours["temperature"] = handle_;
  }

  const Request& given = completion_.request();
  ObjectText body(given.body);
  for (const auto& [name, value] : ours.items()) body.set(name, value);
  Request sent{given.method, given.target, given.headers, body.text()};
  sent.headers.set("content-type", "application/json");
  sent.headers.erase("accept-encoding");  // We have to read the response.
  return sent;
}

/// A handle is random, so that one which llama-server still holds for a dropped request, or one
/// that a client guesses, does not name another request's files.
void Generation::write_job() {
  const std::string failure = "cannot write a file in " + folder_.string();
  std::random_device random;
  while (reports_.number() < 0) {
    handle_ = first_handle + handle_step * std::uniform_int_distribution(0, handles - 1)(random);
    reports_ = Descriptor(open(reports_file(folder_, handle_).c_str(),
                               O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (reports_.number() < 0 && errno != EEXIST) throw_system_error(failure);
  }
  std::ofstream file(job_file(folder_, handle_));
  if (!(file << nlohmann::json(job_) << std::flush)) throw_system_error(failure);
}

void Generation::read_reports() {
  std::array<char, 4096> buffer;
  for (ssize_t count; reports_.number() >= 0 &&
                      (count = read(reports_.number(), buffer.data(), buffer.size())) > 0;)
    unread_.append(buffer.data(), static_cast<std::size_t>(count));
  const auto lock = drafts_.lock();
  std::size_t start = 0;
  for (std::size_t end; (end = unread_.find('\n', start)) != unread_.npos; start = end + 1)
    take_report(nlohmann::json::parse(std::string_view(unread_).substr(start, end - start)));
  unread_.erase(0, start);
}

void Generation::take_report(const nlohmann::json& report) {
  is_used_ = true;
  is_stuck_ = is_stuck_ || report.contains("cannot_end");
  if (report.contains("error") && !error_) {
    const auto cause = report.at("error").get<std::string>();
    error_ = report.at("in_config") == true
                 ? RequestError(400, "the config does not fit this model: " + cause, "tauloop")
                 : RequestError(400,
                                "no token could be sampled: " + cause +
                                    ". Check logit_bias, and any grammar",
                                "logit_bias");
  }
  if (!report.contains("sequence")) return;
  const auto draft = std::ranges::find(drafts_.all, report["sequence"].get<std::string>(),
                                       [](const Draft& each) { return each.start().sequence; });
  if (draft == drafts_.all.end()) {
    drafts_.all.emplace_back(report.get<StartReport>());
  } else if (report.contains("step")) {
    draft->add({report.get<StepReport>(), ++time_});
  }
}

void Generation::catch_up() {
  read_reports();
  if (error_) throw RequestError(*error_);
}

void Generation::require_all_reports() const {
  struct stat file {};
  if (fstat(reports_.number(), &file) != 0 || !has_failed(file)) return;
  throw RequestError(507, "the sampler cannot write to " + folder_.string() +
                              ", so the reply was stopped; make room there, or set TMPDIR");
}

void Generation::remove_files() {
  if (reports_.number() < 0) return;
  reports_ = Descriptor();
  unread_.clear();
  unlink(job_file(folder_, handle_).c_str());
  unlink(reports_file(folder_, handle_).c_str());
}

bool Generation::has_rewound() const {
  return std::ranges::any_of(drafts_.all, &Draft::has_rewound);
}

}  // namespace tauloop::server
