#include <tauloop/experiments/language_model.hpp>

#include <tauloop/internal/node.hpp>

#include <fmt/format.h>

namespace tauloop {

std::string ModelOptions::chosen_backend() const {
  if (!backend.empty()) return backend;
  return internal::lower_case(name).ends_with(".gguf") ? "llama_cpp" : "embedded";
}

std::string ModelOptions::identity() const {
  std::vector<std::string> words{chosen_backend(), dtype, device, chat ? "chat" : ""};
  std::erase_if(words, [](const std::string& word) { return word.empty() || word == "embedded"; });
  return words.empty() ? name : fmt::format("{} ({})", name, fmt::join(words, ", "));
}

}  // namespace tauloop
