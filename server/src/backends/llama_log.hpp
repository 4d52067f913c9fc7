#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop::server {

/// Chooses what the user sees of llama-server's log: its errors, and the warnings of its start,
/// each once. Once there are clients, a line can quote their text. It is then shown only up to
/// where a quote could begin.
class LlamaLog {
 public:
  explicit LlamaLog(bool shows_all) : shows_all_(shows_all) {}

  /// Takes the next bytes, and returns the lines to show.
  std::vector<std::string> add(std::string_view bytes, bool has_clients);

  /// The end of what it logged before there were clients, unless that has all been shown.
  std::string end_of_start() const;

 private:
  std::string line_to_show(std::string_view line, bool has_clients);

  bool shows_all_;
  std::string unfinished_;
  std::string start_;
  std::set<std::string> shown_;  ///< Without their numbers.
};

}  // namespace tauloop::server
