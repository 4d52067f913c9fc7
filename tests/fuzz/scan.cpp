#include "targets.hpp"

#include <tauloop/core/error.hpp>
#include <tauloop/scan/scan.hpp>

#include <algorithm>
#include <tuple>
#include <vector>

namespace tauloop::fuzz {
namespace {

using Findings = std::vector<std::tuple<std::uint64_t, Verdict, std::optional<std::uint64_t>>>;

/// Nothing if the text is refused.
std::optional<Findings> scanned(std::string_view text, std::size_t at_once,
                                const scanning::Options& options) {
  const auto read = [&](std::span<char> buffer) {
    const std::size_t count = text.copy(buffer.data(), std::min(at_once, buffer.size()));
    text.remove_prefix(count);
    return count;
  };
  Findings findings;
  const auto add = [&](const scanning::Finding& finding) {
    findings.emplace_back(finding.place.line, finding.verdict, finding.loop_start);
  };
  // With a size that is never reached, a short text takes the paths of a long one.
  lists::Input input("-", read, text.size() + 1);
  try {
    scanning::scan(input, options, {add, [](const std::string& /*note*/) {}});
  } catch (const InputError&) {
    return std::nullopt;
  }
  return findings;
}

}  // namespace

void scan(const std::string& bytes) {
  // The last byte picks the options.
  if (bytes.empty()) return;
  const auto choice = static_cast<unsigned char>(bytes.back());
  scanning::Options options{.lines = (choice & 8) != 0, .patience = 1};
  if (choice % 8 >= 1 && choice % 8 <= 4) options.format = static_cast<lists::Format>(choice % 8);
  if ((choice & 16) != 0) options.field = "a.0";
  if ((choice & 32) != 0) options.prompt_field = "b.c";
  const std::string_view text(bytes.data(), bytes.size() - 1);
  require(scanned(text, 1, options) == scanned(text, text.size(), options),
          "how the bytes arrive makes no difference");
}

}  // namespace tauloop::fuzz
