// What an engine does that no setting asks for.

#include "saved.hpp"

#include <fmt/format.h>

namespace tauloop::internal::importing {
namespace {

bool is_dynamic(const std::string& stage, const Conversion& made) {
  return stage == "temperature" && made.config.contains("dynamic_temperature");
}

/// llama.cpp bans a token, and drops one for top-n-sigma, by giving it a logit of -inf. It stays in
/// the list until another cut removes it. Meanwhile the entropy of typical sampling is NaN, and the
/// dynamic temperature counts it, which matters only if there are many.
void report_masked_tokens(const std::string& title, const Names& chain, Conversion& made) {
  const Json biases = made.config.value("logit_bias", Json::object());
  bool has_banned = std::find(biases.begin(), biases.end(), "-inf") != biases.end();
  bool has_dropped = false;
  for (const std::string& stage : chain) {
    if ((stage == "typical_p" && (has_banned || has_dropped)) ||
        (is_dynamic(stage, made) && has_dropped)) {
      made.losses.push_back(
          fmt::format("{} after {} (in {} it also counts the tokens that were removed)",
                      stage == "typical_p" ? stage : "the dynamic temperature",
                      has_dropped ? "top_n_sigma" : "a ban", title));
    }
    if (stage == "top_n_sigma") has_dropped = true;
    if (stage == "top_k") has_banned = false;
    if (stage == "top_p" || stage == "min_p") has_banned = has_dropped = false;
  }
  if (among(chain, "top_n_sigma") && made.config.contains("min_keep"))
    made.losses.push_back(
        fmt::format("min_keep beside top_n_sigma ({} lets top_n_sigma keep fewer tokens)", title));
}

}  // namespace

void write_first_cut(const Saved& saved, Names& chain, Conversion& made) {
  const auto kept = parse_number<int>(saved.fact("first_cut").text);
  if (!kept) return;
  const std::string& title = saved.fact("title").text;
  // These two stages count every token, even the least likely, so the cut changes their result.
  const auto counting = std::ranges::find_if(chain, [&](const std::string& stage) {
    return stage == "top_n_sigma" || is_dynamic(stage, made);
  });
  if (made.config.value("top_k", *kept) < *kept) {
    if (counting < std::ranges::find(chain, "top_k")) {
      made.losses.push_back(
          fmt::format("the cut to {} tokens that {} makes before {} (a config has only one top_k, "
                      "and this file's comes later)",
                      *kept, title, *counting));
    }
    return;
  }
  if (counting == chain.end() && among(chain, "min_p")) return;  // Min-p keeps fewer anyway.
  made.config["top_k"] = *kept;
  std::erase(chain, "top_k");
  chain.insert(chain.begin(), "top_k");
  made.notes.push_back(fmt::format("{} always begins by keeping the top {} tokens.", title, *kept));
}

void report_differences(const Saved& saved, const Names& chain, Conversion& made) {
  const std::string& title = saved.fact("title").text;
  if (const std::string& spared = saved.fact("xtc_spares").text;
      !spared.empty() && among(chain, "xtc"))
    made.losses.push_back(
        fmt::format("a part of xtc_probability ({}'s XTC spares {})", title, spared));
  if (made.config.contains("dry") &&
      parse_number<double>(saved.value("dry.allowed_length").text) < 1.0)
    made.losses.emplace_back("dry_allowed_length (a length under 1, which is taken as 1)");
  if (saved.fact("lists_masked_tokens").text == "true") report_masked_tokens(title, chain, made);
}

}  // namespace tauloop::internal::importing
