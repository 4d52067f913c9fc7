#include "request_sampler.hpp"

#include "recent_values.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/filters/logit_bias.hpp>
#include <tauloop/internal/node.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>

namespace tauloop::server {
namespace {

/// The inspector shows this much of a prompt's end.
constexpr std::size_t shown_prompt_bytes = 1000;

std::string text_of(const llama_vocab* vocabulary, Token token) {
  const int length = -llama_token_to_piece(vocabulary, token, nullptr, 0, 0, true);
  std::string text(static_cast<std::size_t>(length), ' ');
  llama_token_to_piece(vocabulary, token, text.data(), length, 0, true);
  return text;
}

std::vector<std::string> texts_of(const llama_vocab* vocabulary) {
  std::vector<std::string> texts(static_cast<std::size_t>(llama_vocab_n_tokens(vocabulary)));
  for (std::size_t token = 0; token < texts.size(); ++token)
    texts[token] = text_of(vocabulary, static_cast<Token>(token));
  return texts;
}

/// A token may be part of a character, which a JSON string cannot hold.
std::vector<unsigned char> bytes_of(const std::string& text) { return {text.begin(), text.end()}; }

/// Looking texts up in the vocabulary takes milliseconds, during which no request gets a token. A
/// front end sends the same settings each time, so the last few pipelines are kept. Every handle is
/// for the same model, so one vocabulary serves them all.
Pipeline pipeline_of(const std::string& config_json, const llama_vocab* vocabulary) {
  static RecentValues<Pipeline> recent;
  if (std::optional<Pipeline> known = recent.find(config_json)) return *std::move(known);
  static const std::vector<std::string> texts = texts_of(vocabulary);
  const Config config(internal::parse_own_json(config_json), {});
  Pipeline pipeline = config.pipeline().with_vocabulary(texts);
  pipeline.check(llama_vocab_n_tokens(vocabulary));
  recent.add(config_json, pipeline);
  return pipeline;
}

std::uint64_t new_sequence_number() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

}  // namespace

RequestSampler::RequestSampler(std::int32_t handle, const llama_vocab* vocabulary)
    : vocabulary_(vocabulary), sequence_(new_sequence_number()) {
  try {
    const char* folder = std::getenv(folder_variable);
    // The file is not created here, since nobody would remove it if the client has gone.
    const int events = folder == nullptr ? -1
                                         : open(events_file(folder, handle).c_str(),
                                                O_WRONLY | O_APPEND | O_CLOEXEC);
    std::FILE* file = events < 0 ? nullptr : fdopen(events, "a");
    if (file == nullptr) throw Error("the request is over");
    events_.reset(file, [](std::FILE* each) { std::fclose(each); });
    report(nlohmann::json::object());
    nlohmann::json::parse(std::ifstream(job_file(folder, handle))).get_to(job_);
    pipeline_ = pipeline_of(job_.config, vocabulary);
  } catch (const std::exception& error) {
    setup_error_ = error.what();
  }
}

void RequestSampler::take_biases(llama_sampler* logit_bias) {
  // That sampler's list is private, but on logits of 0 it leaves each token's bias. The array is
  // kept between requests, for the same reason as PooledSampler's memory.
  thread_local std::vector<llama_token_data> zeros;
  const auto size = static_cast<std::size_t>(llama_vocab_n_tokens(vocabulary_));
  while (zeros.size() < size) zeros.push_back({static_cast<Token>(zeros.size()), 0, 0});
  llama_token_data_array all{zeros.data(), size, -1, false};
  llama_sampler_apply(logit_bias, &all);

  Biases biases;
  for (llama_token_data& token : zeros) {
    if (token.logit == 0) continue;
    // A sum of huge biases can be +inf, or NaN if the token is banned too.
    biases.emplace_back(token.id,
                        std::isnan(token.logit) ? -INFINITY : std::min(token.logit, FLT_MAX));
    token.logit = 0;
  }
  pipeline_ = pipeline_.after(std::make_shared<LogitBias>(std::move(biases)));
}

void RequestSampler::take_choice(std::uint32_t seed) {
  if (seed < job_.choices) choice_ = seed;
}

internal::LlamaSampler& RequestSampler::sampler() {
  if (!sampler_) {
    sampler_.emplace(pipeline_, llama_vocab_n_tokens(vocabulary_), job_.seed, choice_);
    sampler_->get().end_with({llama_vocab_eot(vocabulary_), llama_vocab_eos(vocabulary_)});
    if (!setup_error_.empty()) sampler_->get().fail(setup_error_);
  }
  return sampler_->get();
}

void RequestSampler::reset() {
  sampler_.reset();
  prompt_end_.clear();
}

/// Unless a request is streamed, llama-server looks for a hang-up only after a second in which it
/// has sent nothing to anyone. On a busy server, the request would keep its slot to the end.
bool RequestSampler::is_abandoned() const {
  struct stat file {};
  return events_ && fstat(fileno(events_.get()), &file) == 0 && file.st_nlink == 0;
}

void RequestSampler::apply(llama_token_data_array& candidates) {
  if (is_abandoned()) sampler().fail("the request is over");
  sampler().apply(candidates);
  if (job_.probabilities && sampler().drawn() != no_token) write_distribution(candidates);
  report_any_error();
}

/// Every token with a chance was among the candidates, so they all fit into the array.
void RequestSampler::write_distribution(llama_token_data_array& candidates) {
  std::vector<double> probabilities(static_cast<std::size_t>(llama_vocab_n_tokens(vocabulary_)));
  sampler().sampler().probabilities(probabilities);
  candidates.size = 0;
  candidates.sorted = false;
  for (std::size_t index = 0; index < probabilities.size(); ++index) {
    const auto token = static_cast<Token>(index);
    const auto probability = static_cast<float>(probabilities[index]);
    if (token == sampler().drawn())
      candidates.selected = static_cast<std::int64_t>(candidates.size);
    if (probability > 0)
      candidates.data[candidates.size++] = {token, std::log(probability), probability};
  }
}

void RequestSampler::accept(Token token) {
  const std::uint64_t step = sampler().sampler().state().step;
  sampler().accept(token);
  report_any_error();
  if (sampler().sampler().state().step > step) {
    report_step(step);
  } else if (job_.texts && step == 0 && token >= 0 && token < llama_vocab_n_tokens(vocabulary_)) {
    prompt_end_ += text_of(vocabulary_, token);
    prompt_end_.erase(0, prompt_end_.size() - std::min(prompt_end_.size(), shown_prompt_bytes));
  }
}

void RequestSampler::report_step(std::uint64_t step) {
  const Step& last = sampler().last();
  nlohmann::json event{{"step", step},
                       {"choice", choice_},
                       {"surprise", last.surprise_bits},
                       {"mu", last.mu},
                       {"temperature", last.temperature},
                       {"suspected", last.suspected},
                       {"looping", last.looping}};
  // A step has its own tau only if the target moves.
  const bool fixed_tau = pipeline_.moving_target() == nullptr &&
                         pipeline_.controller() != nullptr && pipeline_.controller()->has_tau();
  event["tau"] = fixed_tau ? sampler().sampler().state().control.tau : last.tau;
  if (job_.texts) event["bytes"] = bytes_of(text_of(vocabulary_, last.token));
  if (job_.texts && step == 0) event["prompt"] = bytes_of(prompt_end_);
  report(std::move(event));
}

void RequestSampler::report_any_error() {
  if (error_reported_ || sampler().error().empty()) return;
  error_reported_ = true;
  report({{"error", sampler().error()}, {"in_config", !setup_error_.empty()}});
}

void RequestSampler::report(nlohmann::json event) const {
  if (!events_) return;
  event["sequence"] = sequence_;
  const std::string line =
      event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  std::fwrite(line.data(), 1, line.size(), events_.get());
  std::fflush(events_.get());
}

}  // namespace tauloop::server
