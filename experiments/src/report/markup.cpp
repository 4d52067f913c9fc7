#include "report/markup.hpp"

#include <tauloop/io/placeholders.hpp>

#include <fmt/core.h>

namespace tauloop::report {
namespace {

std::string_view asset(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include "assets.inc"
  };
  return files.at(name);
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("&<>\"'").find(letter) != text.npos) {
      escaped += fmt::format("&#{};", int{letter});
    } else {
      escaped += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
    }
  }
  return escaped;
}

std::string shortened(const std::string& text, std::size_t longest) {
  if (text.size() <= longest) return text;
  while (longest > 0 && (text[longest] & 0xC0) == 0x80) --longest;
  return text.substr(0, longest) + "…";
}

std::string script_safe(std::string_view json) {
  std::string safe;
  for (const char letter : json) {
    if (letter == '<') {
      safe += "\\u003c";
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string fill_page(std::string_view file,
                      const std::map<std::string, std::string, std::less<>>& parts) {
  return internal::fill_placeholders(asset(file), [&](std::string_view name) -> std::string_view {
    return parts.contains(name) ? parts.find(name)->second : asset(name);
  });
}

}  // namespace tauloop::report
