#include "builder.hpp"

#include <fmt/core.h>

#include <utility>

namespace tauloop::internal {

std::string Builder::where(std::size_t line) const {
  return line > 0 ? fmt::format("{}:{}", origin_, line) : origin_;
}

void Builder::leaf(Node node, std::size_t line, std::size_t anchor) {
  node.where = where(line);
  charge(node, open_.size());
  add(std::move(node), anchor);
}

void Builder::alias(std::size_t line, std::size_t anchor) {
  const auto found = anchors_.find(anchor);
  if (found == anchors_.end()) Node{.where = where(line)}.fail("an alias refers to itself");
  charge(found->second, open_.size());
  add(found->second, 0);
}

void Builder::open(Node::Kind kind, std::size_t line, std::size_t anchor) {
  Node node{.kind = kind, .where = where(line)};
  charge(node, open_.size());
  open_.push_back({std::move(node), anchor});
}

void Builder::close() {
  Open closed = std::move(open_.back());
  open_.pop_back();
  add(std::move(closed.node), closed.anchor);
}

Node Builder::take() { return std::exchange(root_, {}); }

void Builder::charge(const Node& node, std::size_t depth) {
  bytes_ += node.text.size() + node.key.size();
  if (++nodes_ > max_nodes_ || bytes_ > max_expanded_bytes) {
    node.fail(fmt::format("too large: the limit is {} values and {} MiB, with aliases expanded",
                          max_nodes_, max_expanded_bytes >> 20));
  }
  if (depth > max_document_depth)
    node.fail(fmt::format("nested more than {} deep, which is the limit", max_document_depth));
  for (const Node& child : node.children) charge(child, depth + 1);
}

void Builder::add(Node node, std::size_t anchor) {
  if (anchor != 0) {
    charge(node, 0);
    anchors_[anchor] = node;
  }
  if (open_.empty()) {
    root_ = std::move(node);
    return;
  }
  Open& parent = open_.back();
  if (parent.node.kind == Node::Kind::map && !parent.key) {
    if (node.kind != Node::Kind::scalar) node.fail("a key must be a name");
    const auto [first, fresh] = parent.seen.emplace(node.text, node.where);
    if (!fresh)
      node.fail(fmt::format("'{}' is repeated (first at {}); keep one", node.text.substr(0, 60),
                            first->second));
    parent.key = std::move(node);
    return;
  }
  if (parent.key) {
    node.key = std::move(parent.key->text);
    node.where = std::move(parent.key->where);
    parent.key.reset();
  }
  parent.node.children.push_back(std::move(node));
}

}  // namespace tauloop::internal
