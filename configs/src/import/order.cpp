// The order in which an engine ran its stages.

#include "saved.hpp"

#include <fmt/format.h>

#include <iterator>
#include <sstream>

namespace tauloop::internal::importing {
namespace {

/// The words of an order: a list, lines, or a word of llama.cpp's letters.
Names listed_names(const Saved& saved, const Node& given) {
  if (given.kind == Node::Kind::map) given.fail(given.key + " must be a list");
  if (given.kind == Node::Kind::list) return texts_of(given);
  std::string text = given.text;
  std::ranges::replace_if(
      text, [](char letter) { return letter == ',' || letter == ';'; }, ' ');
  std::istringstream words(text);
  Names names{std::istream_iterator<std::string>(words), {}};
  Names letters;
  for (const char letter : names.size() == 1 ? names[0] : "") letters.emplace_back(1, letter);
  const bool spelled =
      !letters.empty() && std::ranges::all_of(letters, [&](const std::string& letter) {
        return saved.fact("order_names").find(letter) != nullptr;
      });
  return spelled && !among(texts_of(saved.fact("order")), names[0]) &&
                 saved.fact("order_names").find(names[0]) == nullptr
             ? letters
             : names;
}

/// The stages that a name in an order stands for, however its words are joined; or none.
Names stages_named(const Saved& saved, const std::string& name) {
  const std::string letters = squashed(name);
  for (const Node& alias : saved.fact("order_names").children) {
    if (squashed(alias.key) == letters) return texts_of(alias);
  }
  Names stages = texts_of(saved.fact("order"));
  stages.insert(stages.end(), {"adaptive_p", "infill"});
  const auto found = std::ranges::find(stages, letters, squashed);
  return found != stages.end() ? Names{*found} : Names{};
}

}  // namespace

Names source_order(const Saved& saved, Names& losses) {
  const Names usual = texts_of(saved.fact("order"));
  Names order = usual;
  const Node* given = saved.entry(texts_of(saved.fact("order_key")));
  if (given != nullptr &&
      !(is_blank(*given) && saved.fact("empty_order_is_default").text == "true")) {
    order.clear();
    const Names names = listed_names(saved, *given);
    if (names.size() > 100) given->fail(given->key + " has over 100 entries, which is the limit");
    Names seen;
    for (const std::string& name : names) {
      const Names stages = stages_named(saved, name);
      if (stages.empty() || among(seen, squashed(name))) {
        losses.push_back(
            fmt::format("'{}' in {} ({})", printable(name), lower_case(given->key),
                        stages.empty() ? "not a known stage" : "a stage runs only once here"));
      }
      seen.push_back(squashed(name));
      for (const std::string& stage : stages) {
        if (!among(order, stage)) order.push_back(stage);
      }
    }
    const Names old_marks = texts_of(saved.fact("penalties_first_with"));
    const bool old = std::ranges::any_of(old_marks, [&](const std::string& mark) {
      return among(names, mark) || saved.entry({mark}) != nullptr;
    });
    Names first;  // Stages that run first unless the list places them.
    if (old) first = {"penalties"};
    if (saved.fact("unlisted").text == "first") first = usual;
    std::erase_if(first, [&](const std::string& stage) { return among(order, stage); });
    order.insert(order.begin(), first.begin(), first.end());
  }
  if (saved.flag("temperature_last")) {
    const Names moved = texts_of(saved.fact("moved_by_temperature_last"));
    std::stable_partition(order.begin(), order.end(),
                          [&](const std::string& stage) { return !among(moved, stage); });
  }
  Names whole = texts_of(saved.fact("fixed_first"));
  for (const Names& part : {order, texts_of(saved.fact("fixed_last"))})
    whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

/// Mirostat picks the token, so nothing after it has any effect.
Names order_beside_mirostat(const Saved& saved, Names& losses) {
  if (!saved.fact("beside_mirostat").children.empty())
    return texts_of(saved.fact("beside_mirostat"));
  Names order = source_order(saved, losses);
  order.erase(std::ranges::find(order, "mirostat"), order.end());
  return order;
}

}  // namespace tauloop::internal::importing
