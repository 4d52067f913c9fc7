#pragma once

#include <string>
#include <string_view>

namespace tauloop::server {

/// Follows a text, to know whether the model is thinking. It goes by the marks themselves, so it
/// works for raw prompts too, where llama-server does not look for them.
class Thinking {
 public:
  void add(std::string_view text);

  bool is_open() const { return open_ != nullptr; }

  /// Whether the text ends with a sentence or a line.
  bool is_at_pause() const;

  /// What ends the open thinking, and begins the answer.
  std::string_view closing() const;

 private:
  struct Marks;

  const Marks* open_ = nullptr;
  std::string tail_;
};

}  // namespace tauloop::server
