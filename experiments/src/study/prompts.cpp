#include "study/reading.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/experiments/text.hpp>
#include <tauloop/internal/files.hpp>
#include <tauloop/internal/json.hpp>
#include <tauloop/internal/settings.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <sstream>

namespace tauloop::study {
namespace {

namespace fs = std::filesystem;
using internal::Node;

Prompt from_json(const std::string& line, const std::string& where) try {
  const auto json = internal::parse_data(line, where);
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

class PromptReader {
 public:
  PromptReader(fs::path folder, std::vector<std::string>& notices)
      : folder_(std::move(folder)), notices_(notices) {}

  std::vector<Prompt> take() { return std::move(prompts_); }

  void read_entries(const Node& list, bool may_name_lists) {
    for (const Node& entry : entries_of(list, "prompts")) {
      if (entry.kind != Node::Kind::map) {
        require_utf8(entry.text, entry.where + ": the prompt");
        add({text_of(entry, "a prompt")}, entry.where);
      } else if (const Node* file = entry.find("file"); file != nullptr && may_name_lists) {
        internal::check_keys(entry, "prompts", {"file"});
        read_list(*file);
      } else {
        read_keys(entry, prompt_keys(), "prompts", [](const std::string& key) {
          return key.find(' ') != key.npos ? "; a prompt with a colon needs quotes" : "";
        });
        if (file != nullptr) file->fail("a list of prompts cannot name another");
        add({text_or_file(entry, "text", folder_), text_or_file(entry, "reference", folder_)},
            entry.where);
      }
    }
  }

  void read_list(const Node& name) {
    const std::string path = (folder_ / text_of(name, "a file's name")).string();
    const std::string extension = internal::lower_case(fs::path(path).extension().string());
    if (extension == ".csv" || extension == ".tsv")
      name.fail("a table is not a list of prompts; save its column as .txt, .jsonl or .yaml");
    const bool yaml = extension == ".yaml" || extension == ".yml";
    const std::string text =
        yaml ? internal::read_text(path, internal::max_document_bytes) : read_named(name, folder_);
    count(text.size(), name.where);
    const std::size_t before = prompts_.size();
    if (yaml || (extension == ".json" && text.find('[') == text.find_first_not_of(" \t\r\n"))) {
      read_entries(internal::parse_yaml(text, path), false);
    } else {
      read_lines(text, path,
                 extension == ".jsonl" || extension == ".ndjson" || extension == ".json");
    }
    if (prompts_.size() == before) name.fail(fmt::format("{} holds no prompts", name.text));
  }

 private:
  void read_lines(const std::string& text, const std::string& path, bool json) {
    std::istringstream lines(text);
    int number = 0;
    int comments = 0;
    for (std::string line; std::getline(lines, line);) {
      ++number;
      while (line.ends_with('\r')) line.pop_back();
      if (line.find_first_not_of(" \t") == line.npos) continue;
      const Node here{.where = fmt::format("{}:{}", path, number)};
      if (line.find_first_of(std::string_view("\r\0", 2)) != line.npos)
        here.fail(
            "the line holds a NUL or a lone CR; save the file as UTF-8 with LF or CRLF line ends");
      if (line == "#" || line.starts_with("# ") ||
          (json && (line[0] == '#' || line.starts_with("//")))) {
        ++comments;
      } else if (line[0] == '#') {
        here.fail(
            "this may be a comment or a prompt: put a space after a comment's #, and such a prompt "
            "in a .jsonl or .yaml list");
      } else {
        add(json ? from_json(line, here.where) : Prompt{line}, here.where);
      }
    }
    if (comments > 0 && !json)
      notices_.push_back(fmt::format("note: {}: lines that begin with '# ' are comments ({} here)",
                                     path, comments));
  }

  void add(Prompt prompt, const std::string& where) {
    if (prompt.text.empty())
      throw InputError(where + ": the prompt is empty, and a model needs a token to go on from");
    count(prompt.text.size() + prompt.reference.size(), where);
    prompts_.push_back(std::move(prompt));
  }

  /// A list's bytes count when it is read and again as prompts, hence the factor.
  void count(std::size_t bytes, const std::string& where) {
    if ((bytes_ += bytes) <= 2 * max_prompt_bytes && prompts_.size() < max_study_runs) return;
    throw InputError(fmt::format("{}: the prompts are past the limit of {}, or of {} MiB together",
                                 where, max_study_runs, max_prompt_bytes >> 20));
  }

  fs::path folder_;
  std::vector<std::string>& notices_;
  std::vector<Prompt> prompts_;
  std::size_t bytes_ = 0;
};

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

std::vector<Prompt> read_prompts(const Node& node, const fs::path& folder,
                                 std::vector<std::string>& notices) {
  PromptReader reader(folder, notices);
  std::error_code too_long;
  if (node.kind != Node::Kind::scalar) {
    reader.read_entries(node, true);
  } else if (fs::exists(folder / node.text, too_long)) {
    reader.read_list(node);
  } else {
    node.fail(
        fmt::format("prompts names the file {}, which does not exist; to give a prompt itself, "
                    "write a list: [\"...\"]",
                    (folder / node.text).string()));
  }
  return reader.take();
}

}  // namespace tauloop::study
