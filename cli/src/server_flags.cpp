#include "server_flags.hpp"

#include <algorithm>
#include <utility>

namespace tauloop::cli {
namespace {

/// The proxy honours these in llama-server's place, even after a `--`.
bool is_about_clients(const std::string& name) {
  return name == "--host" || name == "--port" || name == "--api-key" || name == "--api-key-file";
}

bool is_number(const std::string& word) {
  return !word.empty() && word.find_first_not_of("0123456789") == word.npos;
}

}  // namespace

std::vector<std::string> take_server_flags(std::vector<std::string>& words,
                                           const CLI::App& command) {
  std::vector<std::string> ours{words[0]};
  std::vector<std::string> theirs;
  bool is_after_dashes = false;
  for (std::size_t at = 1; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (word == "--" && !std::exchange(is_after_dashes, true)) continue;
    std::string name = word.substr(0, word.find('='));
    std::ranges::replace(name, '_', '-');  // As llama-server does.
    const bool has_next = at + 1 < words.size();
    const bool is_flag = name.starts_with('-');
    const CLI::Option* own = is_flag ? command.get_option_no_throw(name) : nullptr;
    if (own != nullptr &&
        (is_after_dashes ? is_about_clients(name)
                         : name != "-c" || !has_next || !is_number(words[at + 1]))) {
      ours.push_back(name + word.substr(name.size()));
      if (own->get_items_expected_max() > 0 && name.size() == word.size() && has_next)
        ours.push_back(words[++at]);
    } else {
      // We do not know which of its flags take values, but none takes a GGUF file as its second.
      const bool is_model =
          theirs.empty() || (word.ends_with(".gguf") && !words[at - 1].starts_with('-'));
      (!is_flag && !is_after_dashes && is_model ? ours : theirs).push_back(word);
    }
  }
  words = std::move(ours);
  return theirs;
}

}  // namespace tauloop::cli
