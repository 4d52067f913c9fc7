#pragma once

#include <tauloop/internal/node.hpp>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tauloop::internal {

/// Builds Nodes from a parser's events, within the limits. The parsers' own trees hide repeated
/// keys, and put no bound on what aliases expand to. An anchor of 0 is none.
class Builder {
 public:
  explicit Builder(std::string origin, std::size_t max_nodes = max_document_nodes)
      : origin_(std::move(origin)), max_nodes_(max_nodes) {}

  /// Line 0 is for a source that has no lines.
  std::string where(std::size_t line) const;

  /// A key, or a value that is neither a list nor a map.
  void leaf(Node node, std::size_t line, std::size_t anchor = 0);

  void alias(std::size_t line, std::size_t anchor);
  void open(Node::Kind kind, std::size_t line, std::size_t anchor = 0);
  void close();

  Node take();

 private:
  struct Open {
    Node node;
    std::size_t anchor;
    std::optional<Node> key = {};
    std::map<std::string, std::string> seen = {};
  };

  void charge(const Node& node, std::size_t depth);
  void add(Node node, std::size_t anchor);

  std::string origin_;
  std::size_t max_nodes_;
  Node root_;
  std::vector<Open> open_;
  std::map<std::size_t, Node> anchors_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace tauloop::internal
