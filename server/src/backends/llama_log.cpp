#include "backends/llama_log.hpp"

#include <tauloop/io/strings.hpp>

#include <cctype>
#include <utility>

namespace tauloop::server {
namespace {

constexpr std::size_t most_start_bytes = 3000;
constexpr std::size_t most_line_bytes = 1 << 16;
constexpr std::size_t most_warnings = 1000;

/// A line is "[port] time level source: message". The port is a router's child's, and either of
/// the first two may be missing. Gives the message of a warning or an error, with its source.
std::string_view warning_in(std::string_view line, bool has_clients) {
  const std::size_t start = line.find_first_not_of("[] .0123456789");
  if (start == line.npos) return {};
  const std::string_view rest = line.substr(start);
  // A quoted text can go on over several lines, but those do not begin with a time.
  const bool has_time = line.substr(0, start).find('.') != line.npos && start > 10;
  // What it warns of in requests is routine, but a router's child also loads a model then.
  const bool is_wanted =
      rest.starts_with("E ") || (rest.starts_with("W ") && (!has_clients || line.starts_with('[')));
  if (is_wanted && (has_time || !has_clients)) return rest.substr(2);
  return rest.starts_with("warning: ") && !has_clients ? rest : "";
}

std::string without_quotes(std::string_view message) {
  // The source is a function's name, after "srv" or "slot".
  const std::size_t colon = message.find(": ");
  const std::size_t words = internal::split(message.substr(0, colon), ' ').size();
  const bool has_source =
      colon != message.npos && (words == 1 || (words == 2 && message[0] == 's'));
  const std::size_t end = message.find_first_of(":'\"{[", has_source ? colon + 1 : 0);
  return std::string(internal::trimmed(message.substr(0, end))) +
         (end != message.npos ? " ..." : "");
}

}  // namespace

std::vector<std::string> LlamaLog::add(std::string_view bytes, bool has_clients) {
  if (!has_clients && !shows_all_) {
    start_ += bytes;
    if (start_.size() > most_start_bytes)
      start_.erase(0, start_.find('\n', start_.size() - most_start_bytes) + 1);
  }
  std::vector<std::string> lines;
  for (std::size_t end; (end = bytes.find('\n')) != bytes.npos; bytes.remove_prefix(end + 1)) {
    const std::string whole = std::exchange(unfinished_, "").append(bytes.substr(0, end));
    if (std::string line = line_to_show(whole, has_clients); !line.empty())
      lines.push_back(std::move(line));
  }
  if (unfinished_.size() < most_line_bytes) unfinished_ += bytes;
  return lines;
}

std::string LlamaLog::line_to_show(std::string_view line, bool has_clients) {
  if (shows_all_) return std::string(line);
  const std::string_view warning = warning_in(line, has_clients);
  if (warning.empty() || shown_.size() == most_warnings) return "";
  const std::string shown = has_clients ? without_quotes(warning) : std::string(warning);
  std::string kind = shown;
  std::erase_if(kind,
                [](unsigned char letter) { return letter == ' ' || std::isdigit(letter) != 0; });
  return shown_.insert(kind).second ? "llama-server: " + shown : "";
}

std::string LlamaLog::end_of_start() const { return std::string(internal::trimmed(start_)); }

}  // namespace tauloop::server
