#include "completion.hpp"

#include <tauloop/core/error.hpp>

#include <algorithm>

namespace tauloop::server {
namespace {

/// A JSON schema takes two levels for each of its own.
constexpr internal::JsonLimits json_limits{
    .levels = 128, .values = max_json_values, .allow_comments = false};

/// Throws RequestError past the limits, and the JSON library's exceptions for bad syntax.
nlohmann::json parse_body(const std::string& body) {
  try {
    return internal::parse_data(body, "the request's JSON", json_limits);
  } catch (const InputError& error) {
    throw RequestError(400, error.what());
  }
}

}  // namespace

void check_json_limits(const std::string& body) {
  try {
    parse_body(body);
  } catch (const nlohmann::json::exception&) {
    return;  // It may be an upload of another kind. If it is bad, the server says so.
  }
}

Completion::Completion(const Request& request, Form form) : request_(request), form_(form) {
  try {
    fields_ = parse_body(request.body);
  } catch (const nlohmann::json::exception& error) {
    const std::string cause = error.what();  // After the library's own code for it.
    throw RequestError(400,
                       "the request is not valid JSON: " + cause.substr(cause.find("] ") + 2, 300));
  }
  // The parser stops at a zero byte, and would leave the rest unchecked.
  if (!fields_.is_object() || request.body.find('\0') != std::string::npos)
    throw RequestError(400, "the request must be one JSON object");
  if (const nlohmann::json extra = field_of(fields_, "extra_params");
      dialect().has_extra_params() && extra.is_object())
    fields_.update(extra);
  if (std::optional<std::vector<Turn>> turns = dialect().turns_in(fields_)) {
    is_chat_ = true;
    conversation_ = Conversation(*std::move(turns));
  }
  // A list that has token ids is one prompt.
  const nlohmann::json& prompt = field_of(fields_, "prompt");
  has_list_of_prompts_ = !is_chat_ && prompt.is_array() && !prompt.empty() &&
                         std::none_of(prompt.begin(), prompt.end(),
                                      [](const nlohmann::json& each) { return each.is_number(); });
}

std::uint32_t Completion::choices() const {
  const nlohmann::json& count = field_of(fields_, fields_.contains("n_cmpl") ? "n_cmpl" : "n");
  if (!count.is_number() || is_ollamas(form_)) return 1;
  // The server refuses a count that is out of range, so it only has to fit the type here.
  return static_cast<std::uint32_t>(std::clamp(count.get<double>(), 1.0, 65536.0));
}

std::size_t Completion::prompts() const {
  return has_list_of_prompts_ ? fields_["prompt"].size() : 1;
}

const nlohmann::json& Completion::prompt(std::size_t number) const {
  return has_list_of_prompts_ ? fields_["prompt"].at(number) : field_of(fields_, "prompt");
}

}  // namespace tauloop::server
