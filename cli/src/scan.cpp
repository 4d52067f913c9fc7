#include "scan_files.hpp"
#include "subcommands.hpp"
#include "terminal.hpp"

#include <tauloop/io/json.hpp>
#include <tauloop/io/strings.hpp>

#include <fmt/format.h>

#include <array>
#include <utility>

namespace tauloop::cli {
namespace {

/// Prints a line for each finding, many at a time, and counts them.
class Findings {
 public:
  void begin_file(const std::string& name) { file_ = internal::dumped(name); }

  void add(const scanning::Finding& finding) {
    const auto add_number = [&](std::string_view key, std::uint64_t number) {
      const fmt::format_int digits(number);
      lines_.append(key).append(digits.data(), digits.size());
    };
    add_number(R"({"index":)", texts_++);
    lines_.append(R"(,"verdict":")").append(name_of(finding.verdict));
    if (finding.loop_start) {
      add_number(R"(","loop_start":)", *finding.loop_start);
    } else {
      lines_.append(R"(","loop_start":null)");
    }
    lines_.append(R"(,"file":)").append(file_);
    if (finding.place.line > 0) add_number(R"(,"line":)", finding.place.line);
    if (finding.place.entry > 0) add_number(R"(,"entry":)", finding.place.entry);
    if (finding.choice) add_number(R"(,"choice":)", *finding.choice);
    if (finding.turn) add_number(R"(,"turn":)", *finding.turn);
    if (!finding.channel.empty()) lines_.append(R"(,"channel":")").append(finding.channel) += '"';
    lines_.append("}\n");

    ++with_verdict_[static_cast<std::size_t>(finding.verdict)];
    if (finding.is_empty) ++empty_;
    if (lines_.size() >= 1 << 16) flush();
    stop_if_interrupted();
  }

  void flush() {
    if (lines_.empty()) return;
    if (stdout_is_a_terminal()) clear_progress();
    print(std::exchange(lines_, {}));
  }

  std::string summary() const {
    const auto [sound, suspected, loop] = with_verdict_;
    return fmt::format("{}: {} sound{}, {} suspected, {} loop", internal::counted(texts_, "text"),
                       sound, empty_ > 0 ? fmt::format(" ({} empty)", empty_) : "", suspected,
                       loop);
  }

 private:
  std::string file_;  ///< As JSON.
  std::string lines_;
  std::uint64_t texts_ = 0;
  std::uint64_t empty_ = 0;
  std::array<std::uint64_t, 3> with_verdict_ = {};
};

/// 0 if that is not known. A name that is misspelled fails here, before hours of work.
double bytes_in(const std::vector<std::string>& files) {
  std::uint64_t total = 0;
  bool is_known = true;
  for (const std::string& name : files) {
    const std::optional<std::uint64_t> size = size_of_input(name);
    total += size.value_or(0);
    is_known = is_known && size;
  }
  return is_known ? static_cast<double>(total) : 0;
}

void scan_all(const ScanArguments& arguments, Findings& findings) {
  const scanning::Listener listener{
      .found = [&](const scanning::Finding& finding) { findings.add(finding); },
      .note =
          [](const std::string& text) {
            clear_progress();
            note(text);
          }};
  const Progress progress = progress_bar();
  const double total = bytes_in(arguments.files);
  std::uint64_t in_earlier_files = 0;
  for (const std::string& name : arguments.files) {
    InputFile file(name);
    const std::optional<std::uint64_t> size = size_of_input(name);
    std::uint64_t done = in_earlier_files;
    const auto read = [&](std::span<char> buffer) {
      findings.flush();  // A pipe may keep us waiting.
      progress("scanning", static_cast<double>(done), total);
      const std::size_t count = file.read(buffer);
      done += count;
      return count;
    };
    lists::Input input(name, read, size);
    findings.begin_file(name);
    scanning::scan(input, arguments.options, listener);
    in_earlier_files += size.value_or(0);
  }
}

}  // namespace

void scan(const ScanArguments& arguments) {
  Findings findings;
  try {
    scan_all(arguments, findings);
  } catch (...) {
    findings.flush();
    throw;
  }
  findings.flush();
  clear_progress();
  note(findings.summary());
}

}  // namespace tauloop::cli
