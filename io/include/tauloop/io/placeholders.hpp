#pragma once

#include <string>
#include <string_view>

namespace tauloop::internal {

/// Replaces each {{name}} in one of our own pages by `text_for(name)`. What is put in is not
/// searched again, so it may hold braces.
template <class TextFor>
std::string fill_placeholders(std::string_view page, TextFor text_for) {
  std::string filled;
  for (std::size_t open = 0; (open = page.find("{{")) != page.npos;) {
    const std::size_t close = page.find("}}", open);
    filled += page.substr(0, open);
    filled += text_for(page.substr(open + 2, close - open - 2));
    page.remove_prefix(close + 2);
  }
  return filled += page;
}

}  // namespace tauloop::internal
