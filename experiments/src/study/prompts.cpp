#include "study/reading.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/text.hpp>
#include <tauloop/internal/files.hpp>
#include <tauloop/internal/settings.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <sstream>

namespace tauloop::study {
namespace {

namespace fs = std::filesystem;
using internal::Node;

Prompt from_json(const std::string& line, const std::string& where) try {
  const auto json = nlohmann::json::parse(line);
  if (json.is_string()) return {json.get<std::string>()};
  if (!json.contains("prompt") && !json.contains("text")) {
    throw InputError(where +
                     R"(: each line must be a string, or an object with "prompt" or "text")");
  }
  const bool has_reference = json.contains("reference") && !json["reference"].is_null();
  return {json.at(json.contains("prompt") ? "prompt" : "text").get<std::string>(),
          has_reference ? json["reference"].get<std::string>() : ""};
} catch (const nlohmann::json::exception& error) {
  throw InputError(fmt::format("{}: not valid JSON Lines: {}", where, error.what()));
}

/// A prompt a line; blank lines are passed over.
void read_list(const Node& name, const fs::path& folder, std::vector<Prompt>& prompts) {
  const std::string extension = internal::lower_case(fs::path(name.text).extension().string());
  const bool json = extension == ".jsonl" || extension == ".ndjson" || extension == ".json";
  std::istringstream lines(read_named(name, folder));
  const std::size_t before = prompts.size();
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string where = fmt::format("{}:{}", (folder / name.text).string(), ++number);
    while (line.ends_with('\r')) line.pop_back();
    if (line.find_first_of(std::string_view("\r\0", 2)) != line.npos) {
      throw InputError(
          where +
          ": the line holds a NUL or a lone CR; save the file as UTF-8 with LF or CRLF line ends");
    }
    if (line.find_first_not_of(" \t") == line.npos) continue;
    prompts.push_back(json ? from_json(line, where) : Prompt{line});
  }
  if (prompts.size() == before) name.fail(fmt::format("{} holds no prompts", name.text));
}

/// The text of `key`, or of the file that `key`_file names.
std::string text_or_file(const Node& entry, const std::string& key, const fs::path& folder) {
  const Node* text = entry.find(key);
  const Node* file = entry.find(key + "_file");
  if (text != nullptr && file != nullptr)
    file->fail(fmt::format("give {0} or {0}_file, not both", key));
  if (file != nullptr) return read_named(*file, folder);
  if (text != nullptr) require_utf8(text->text, fmt::format("{}: {}", text->where, key));
  return text != nullptr ? text_of(*text, key) : "";
}

}  // namespace

std::string read_named(const Node& name, const fs::path& folder) {
  const fs::path path = folder / text_of(name, "a file's name");
  try {
    std::string text = internal::read_text(path, max_text_bytes);
    require_utf8(text, path.string());
    return text;
  } catch (const InputError& error) {
    name.fail(error.what());
  }
}

std::vector<Prompt> read_prompts(const Node& node, const fs::path& folder) {
  std::vector<Prompt> prompts;
  if (node.kind == Node::Kind::scalar) {
    std::error_code too_long;
    if (!fs::exists(folder / node.text, too_long)) {
      node.fail(
          fmt::format("prompts names the file {}, which does not exist; to give a prompt itself, "
                      "write a list: [\"...\"]",
                      (folder / node.text).string()));
    }
    read_list(node, folder, prompts);
    return prompts;
  }
  for (const Node& entry : entries_of(node, "prompts")) {
    if (entry.kind != Node::Kind::map) {
      require_utf8(entry.text, entry.where + ": the prompt");
      prompts.push_back({text_of(entry, "a prompt")});
    } else if (const Node* file = entry.find("file")) {
      internal::check_keys(entry, "prompts", {"file"});
      read_list(*file, folder, prompts);
      continue;
    } else {
      internal::check_keys(
          entry, "prompts", {"text", "text_file", "reference", "reference_file", "file"},
          [](const std::string& key) {
            return key.find(' ') != key.npos ? "; a prompt with a colon needs quotes" : "";
          });
      prompts.push_back(
          {text_or_file(entry, "text", folder), text_or_file(entry, "reference", folder)});
    }
    if (prompts.back().text.empty())
      entry.fail("the prompt is empty, and a model needs a token to go on from");
  }
  return prompts;
}

}  // namespace tauloop::study
