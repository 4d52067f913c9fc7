#include <tauloop/models/local_files.hpp>

#include <tauloop/io/files.hpp>

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace tauloop {
namespace {

/// How the names of the files that a back end reads begin or end. Other files in the folder, such
/// as notes and prompts, do not change the model.
bool is_part_of_a_model(const std::string& file) {
  constexpr std::array<std::string_view, 9> beginnings{
      "added_tokens.", "chat_template.", "config.json", "generation_config.json",
      "merges.",       "pytorch_model",  "tokenizer",   "special_tokens_map.",
      "vocab."};
  constexpr std::array<std::string_view, 4> endings{".index.json", ".model", ".safetensors",
                                                    ".tiktoken"};
  return std::ranges::any_of(beginnings, [&](auto part) { return file.starts_with(part); }) ||
         std::ranges::any_of(endings, [&](auto part) { return file.ends_with(part); });
}

}  // namespace

std::vector<std::filesystem::path> local_model_files(const std::string& name) {
  std::error_code absent;
  if (std::filesystem::is_regular_file(name, absent)) return {name};
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(name, absent)) {
    if (entry.is_regular_file() && is_part_of_a_model(entry.path().filename().string()))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::string local_model_digest(const std::string& name) {
  const std::vector<std::filesystem::path> files = local_model_files(name);
  if (files.empty()) return "";
  XXH64_hash_t digest = 0;
  std::vector<char> piece(1 << 20);
  for (const std::filesystem::path& path : files) {
    std::ifstream file = internal::open_file(path);
    while (file.read(piece.data(), std::ssize(piece)).gcount() > 0)
      digest = XXH3_64bits_withSeed(piece.data(), static_cast<std::size_t>(file.gcount()), digest);
  }
  return fmt::format("{:016x}", digest);
}

}  // namespace tauloop
