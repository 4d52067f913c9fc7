#include <tauloop/internal/node.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/internal/keys.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tauloop::internal {
namespace {

bool is_word(const Node& node, std::string_view word) {
  return node.kind == Node::Kind::scalar && !node.quoted && lower_case(node.text) == word;
}

}  // namespace

bool turns_guard_on(const Node& loop_guard) {
  return loop_guard.kind == Node::Kind::null ? loop_guard.bare : !is_word(loop_guard, "false");
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      children, [&](const Node& child) { return lower_case(child.key) == name; });
  return found == children.end() ? nullptr : &*found;
}

void Node::set(std::string_view path, Node value) {
  const bool is_switch =
      lower_case(key) == "loop_guard" && (is_word(*this, "true") || is_word(*this, "false"));
  const bool becomes_band = lower_case(key) == "tau" && kind == Kind::scalar;
  if (kind == Kind::null || is_switch || becomes_band)
    *this = {.kind = Kind::map, .key = key, .where = where};
  if (kind != Kind::map) {
    value.fail(fmt::format("cannot set '{}' in '{}', which is not a map", path,
                           key.empty() ? where : key));
  }
  const std::size_t dot = path.find('.');
  const std::string name(path.substr(0, dot));
  // Names are the same in any letter case, but tokens' texts are not.
  const auto exact = std::ranges::find(children, name, &Node::key);
  const Node* existing = exact != children.end() ? &*exact : nullptr;
  if (existing == nullptr && !maps_tokens(key)) existing = find(lower_case(name));
  Node& child = existing != nullptr ? children[static_cast<std::size_t>(existing - children.data())]
                                    : children.emplace_back();
  if (existing == nullptr) child.where = value.where;
  if (dot == std::string_view::npos) {
    child = std::move(value);
    child.key = name;
  } else {
    child.key = name;
    if (std::ranges::count(path, '.') > static_cast<std::ptrdiff_t>(max_document_depth)) {
      value.fail("the key is nested too deep");
    }
    child.set(path.substr(dot + 1), std::move(value));
  }
}

std::string Node::canonical() const {
  if (kind == Kind::null) return bare ? "" : "~";
  if (kind == Kind::scalar) return fmt::format("{}:{}", text.size(), text);
  std::vector<std::string> parts;
  for (const Node& child : children)
    parts.push_back(fmt::format("{}:{}={}", child.key.size(), child.key, child.canonical()));
  if (kind == Kind::map) std::ranges::sort(parts);
  return fmt::format("({})", fmt::join(parts, ","));
}

std::size_t Node::weight() const {
  std::size_t sum = 1 + (key.size() + where.size() + text.size()) / 100;
  for (const Node& child : children) sum += child.weight();
  return sum;
}

void Node::fail(const std::string& message) const { throw InputError(where + ": " + message); }

}  // namespace tauloop::internal
