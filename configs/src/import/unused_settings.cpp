// Finds the settings that are on in a file but missing from its config. Each is reported: as a loss
// if the engine may have applied it, and otherwise as left out.

#include "saved.hpp"

#include <fmt/format.h>

namespace tauloop::internal::importing {
namespace {

Json unquoted(Node node) {
  node.quoted = false;  // Front ends save some numbers as text.
  return to_json(node);
}

/// `setting` is an entry of the table's `acting` or `lacking`.
bool is_on(const Node& given, const Node& setting) {
  if (is_blank(given) && (setting.find("zero_is_on") == nullptr || given.text.empty()))
    return false;
  const Node& off = at(setting, "off");
  const Json offs = off.kind == Node::Kind::list ? to_json(off) : Json::array({to_json(off)});
  return std::ranges::find(offs, unquoted(given)) == offs.end();
}

bool has_key(const Json& config, std::string dotted) {
  std::ranges::replace(dotted, '.', '/');
  return !dotted.empty() && config.contains(Json::json_pointer("/" + dotted));
}

void report_lacking(const Saved& saved, const Names& running, Conversion& made) {
  const Names its_own = texts_of(saved.fact("lacking"));
  for (const Node& setting : at(table(), "lacking").children) {
    const std::string& what = at(setting, "what").text;
    const Node* stage = setting.find("stage");
    const bool applied =
        among(its_own, setting.key) && (stage == nullptr || among(running, stage->text));
    if (applied && setting.key == "infill" && among(running, setting.key))
      made.losses.push_back(fmt::format("{} ({})", setting.key, what));
    for (const std::string& spelling : spellings_of_lacking(setting)) {
      const Node* given = saved.entry({spelling});
      if (given == nullptr || !is_on(*given, setting)) continue;
      if (applied) {
        made.losses.push_back(fmt::format("{} ({})", spelling, what));
      } else if (setting_spelled(spelling).empty()) {
        made.left_out.push_back(spelling);
      }
    }
  }
}

void report_unread(const Saved& saved, Conversion& made) {
  const Names translated = texts_of(at(table(), "front_end_spellings"));
  for (const Node& setting : at(table(), "spellings").children) {
    const Node* acting = at(table(), "acting").find(setting.key);
    const bool engine_has_it = saved.fact("defaults").find(setting.key) != nullptr;
    const Names read = saved.spellings_of(setting.key);
    for (const std::string& spelling : texts_of(setting)) {
      const Node* given = saved.entry({spelling});
      if (given == nullptr) continue;
      const bool misspelled = engine_has_it && !among(read, spelling) &&
                              unquoted(*given) != unquoted(saved.value(setting.key));
      if (misspelled && !read.empty() && among(translated, spelling)) {
        made.losses.push_back(fmt::format("{} (a front end's key; in a request, {} reads {})",
                                          spelling, saved.fact("title").text, read[0]));
        continue;
      }
      if (acting == nullptr || !is_on(*given, *acting)) continue;
      const bool carried = engine_has_it && (has_key(made.config, setting.key) ||
                                             has_key(made.config, at(*acting, "in").text));
      const bool lost = std::ranges::any_of(
          made.losses, [&](const std::string& loss) { return loss.starts_with(spelling + " "); });
      const bool made_greedy = setting.key == "temperature" &&
                               made.config.value("temperature", 1.0) == 0 &&
                               !given->text.starts_with('-');
      if ((misspelled || !carried || made_greedy) && !lost) made.left_out.push_back(spelling);
    }
  }
}

}  // namespace

void report_unused_settings(const Saved& saved, const Names& running, Conversion& made) {
  report_lacking(saved, running, made);
  report_unread(saved, made);
  made.losses.insert(made.losses.end(), saved.entries().unread_keys.begin(),
                     saved.entries().unread_keys.end());
}

}  // namespace tauloop::internal::importing
