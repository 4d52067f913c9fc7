#include "embedded/tokenizer.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/io/json.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <sstream>

namespace tauloop {
namespace {

std::pair<std::string, std::string> split_merge(const std::string& line) {
  std::pair<std::string, std::string> pair;
  std::istringstream(line) >> pair.first >> pair.second;
  return pair;
}

template <class Read>
Tokenizer::Tables read_json(const char* file, std::string_view text, Read read) {
  try {
    return read(internal::parse_data(text, file));
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format("the model's {} is damaged: {}", file, error.what()));
  }
}

}  // namespace

Tokenizer::Tables Tokenizer::parse(std::string_view tokenizer_json) {
  return read_json("tokenizer.json", tokenizer_json, [](const nlohmann::json& json) {
    const nlohmann::json& splitter = json.at("pre_tokenizer");
    bool plain = (!json.contains("normalizer") || json["normalizer"].is_null()) &&
                 splitter.at("type") == "ByteLevel" && !splitter.value("add_prefix_space", false) &&
                 splitter.value("use_regex", true) &&
                 !json.at("model").value("ignore_merges", false);
    Tables tables;
    internal::counts_in(json.at("model").at("vocab"), max_vocab_size, "tokenizer.json")
        .get_to(tables.vocabulary);
    for (const nlohmann::json& merge : json.at("model").at("merges")) {
      tables.merges.push_back(merge.is_string() ? split_merge(merge.get<std::string>())
                                                : merge.get<std::pair<std::string, std::string>>());
    }
    for (const nlohmann::json& added : json.at("added_tokens")) {
      tables.special.emplace_back(
          added.at("content").get<std::string>(),
          internal::counts_in(added.at("id"), max_vocab_size, "tokenizer.json").get<Token>());
      for (const char* rule : {"lstrip", "rstrip", "single_word"})
        plain = plain && !added.value(rule, false);
    }
    if (!plain) {
      throw InputError(
          "the model's tokenizer.json is not GPT-2's plain byte-level BPE: it normalises, "
          "splits or strips text in another way");
    }
    return tables;
  });
}

Tokenizer::Tables Tokenizer::parse(std::string_view vocab_json, std::string_view merges) {
  Tables tables = read_json("vocab.json", vocab_json, [](const nlohmann::json& json) {
    return Tables{internal::counts_in(json, max_vocab_size, "vocab.json")
                      .get<std::unordered_map<std::string, Token>>(),
                  {},
                  {}};
  });
  std::istringstream lines{std::string(merges)};
  for (std::string line; std::getline(lines, line);) {
    auto pair = split_merge(line);
    if (!line.starts_with("#version") && !pair.first.empty())
      tables.merges.push_back(std::move(pair));
  }
  if (const auto end = tables.vocabulary.find("<|endoftext|>"); end != tables.vocabulary.end()) {
    tables.special.emplace_back(*end);
  }
  return tables;
}

}  // namespace tauloop
