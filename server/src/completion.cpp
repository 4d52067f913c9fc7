#include "completion.hpp"

#include <tauloop/core/error.hpp>

#include <algorithm>

namespace tauloop::server {
namespace {

/// A JSON schema takes two levels for each of its own, and a prompt may be a million token ids.
constexpr internal::JsonLimits json_limits{
    .levels = 128, .values = 2'000'000, .allow_comments = false};

/// Throws RequestError past the limits, and the JSON library's exceptions for bad syntax.
nlohmann::json parse_body(const std::string& body) {
  try {
    return internal::parse_data(body, "the request's JSON", json_limits);
  } catch (const InputError& error) {
    throw RequestError(400, error.what());
  }
}

bool is_one_of(const std::string& path, std::initializer_list<std::string_view> routes) {
  return std::ranges::count(routes, without_version(path)) > 0;
}

}  // namespace

bool is_plain_route(const std::string& path) {
  return path.starts_with("/slots/") || path.ends_with("/count_tokens") ||
         path.ends_with("/input_tokens") ||
         is_one_of(path, {"/apply-template", "/chat/completions/control", "/cors-proxy",
                          "/detokenize", "/embedding", "/embeddings", "/lora-adapters", "/props",
                          "/rerank", "/reranking", "/streams/lookup", "/tokenize", "/tools"});
}

void check_json_limits(const std::string& body) {
  try {
    parse_body(body);
  } catch (const nlohmann::json::exception&) {
    return;  // It may be an upload of another kind. If it is bad, llama-server says so.
  }
}

Completion::Completion(const Request& request, const Dialect& dialect)
    : request_(request), dialect_(dialect) {
  try {
    fields_ = parse_body(request.body);
  } catch (const nlohmann::json::exception& error) {
    const std::string cause = error.what();  // After the library's own code for it.
    throw RequestError(400,
                       "the request is not valid JSON: " + cause.substr(cause.find("] ") + 2, 300));
  }
  // The parser stops at a zero byte, and llama-server's would then miss the fields that we add.
  if (!fields_.is_object() || request.body.find('\0') != std::string::npos)
    throw RequestError(400, "the request must be one JSON object");
  if (const nlohmann::json extra = field_of(fields_, "extra_params");
      dialect_.has_extra_params() && extra.is_object())
    fields_.update(extra);
  if (std::optional<std::vector<Turn>> turns = dialect_.turns_in(fields_)) {
    is_chat_ = true;
    conversation_ = Conversation(*std::move(turns));
  }
}

bool Completion::wants_infill_sampler() const {
  const nlohmann::json& samplers = field_of(fields_, "samplers");
  return samplers.is_array() && std::count(samplers.begin(), samplers.end(), "infill") > 0;
}

SamplingJob Completion::job(const Settings& settings, bool is_inspected) const {
  const nlohmann::json& count = field_of(fields_, fields_.contains("n_cmpl") ? "n_cmpl" : "n");
  // llama-server refuses a count that is out of range, so it only has to fit the type here.
  const double choices = count.is_number() ? std::clamp(count.get<double>(), 1.0, 65536.0) : 1;
  // Texts tell several prompts' sequences apart, and show where a repeat of earlier turns lies.
  const int turns = settings.guard().turns;
  const bool texts = is_inspected || field_of(fields_, "prompt").is_array() ||
                     (turns > 0 && conversation_.may_repeat({}, turns - 1));
  return {.config = settings.config.json(),
          .seed = settings.seed,
          .choices = static_cast<std::uint32_t>(choices),
          .probabilities = field_of(fields_, "post_sampling_probs") == true,
          .texts = texts,
          .is_stream = is_stream(),
          .is_chat = is_chat_,
          .continued = conversation_.continued()};
}

Request Completion::with_handle(std::int32_t handle) const {
  nlohmann::json ours{{"top_k", handle},
                      {"samplers", {"top_k"}},
                      {"mirostat", 0},
                      {"seed", 0},
                      {"backend_sampling", false}};
  // Older SillyTaverns send these as text, which llama-server refuses and our importer has read.
  if (field_of(fields_, "dry_sequence_breakers").is_string())
    ours["dry_sequence_breakers"] = {"\n"};
  if (dialect_.has_extra_params()) {
    // Newer builds take llama.cpp's own fields from here on these routes, and over the others.
    nlohmann::json extra = field_of(fields_, "extra_params");
    if (!extra.is_object()) extra = nlohmann::json::object();
    extra.update(ours);
    ours["extra_params"] = std::move(extra);
  }

  // Ours are appended to the client's text, and of a repeated key llama-server takes the last.
  // Writing the JSON anew would sort a schema's properties, and so change the text it allows.
  Request sent = request_;
  sent.body.erase(sent.body.rfind('}'));
  sent.body += (fields_.empty() ? "" : ",") + ours.dump().substr(1);
  sent.headers.set("content-type", "application/json");
  sent.headers.erase("accept-encoding");  // We have to read the response.
  return sent;
}

}  // namespace tauloop::server
